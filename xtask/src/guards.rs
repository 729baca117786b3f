//! The guards that `cargo xtask sim --without-guards` takes out. The first two are the broker's,
//! which the host only asks for, so they come out of the model.

use anyhow::{Result, ensure};
use std::path::Path;

pub struct Guard {
    pub name: &'static str,
    pub file: &'static str,
    pub code: &'static str,
    pub without: &'static str,
}

impl Guard {
    pub fn source(&self, root: &Path) -> Result<String> {
        let source = std::fs::read_to_string(root.join(self.file))?;
        ensure!(
            source.matches(self.code).count() == 1,
            "the guard {} is not in {} exactly once",
            self.name,
            self.file
        );
        Ok(source)
    }
}

pub const GUARDS: &[Guard] = &[
    Guard {
        name: "generation",
        file: "sim/src/broker/group.rs",
        code: "self.seat(member).is_none() || generation != self.generation",
        without: "false",
    },
    Guard {
        name: "stable-offsets",
        file: "sim/src/broker/group.rs",
        code: "*count > 0",
        without: "false",
    },
    Guard {
        name: "stray-request",
        file: "host/src/engine/worker/lifecycle.rs",
        code: "writer.transactor.producer().has_stray_request()",
        without: "false",
    },
    Guard {
        name: "forgotten-commit",
        file: "host/src/cluster/commits.rs",
        code: "offsets.retain(|partition, _| !forgotten.contains_key(partition));",
        without: "",
    },
    Guard {
        name: "commits-outlast-group",
        file: "host/src/cluster/commits.rs",
        code: "live.chain(stopping)",
        without: "live",
    },
    Guard {
        name: "forgotten-reset",
        file: "host/src/control/reset.rs",
        code: "start.onward_from.insert(partition, commit.origin);",
        without: "",
    },
    Guard {
        name: "changelog-end",
        file: "host/src/engine/worker/restore.rs",
        code: "mark.next_offset.max(end.min(offset))",
        without: "end",
    },
    Guard {
        name: "newer-revision",
        file: "host/src/model/checkpoint.rs",
        code: " || found.origin > origin.sequence || found.revision > revision",
        without: "",
    },
    Guard {
        name: "undo-failed-record",
        file: "host/src/pipeline/runner.rs",
        code: "roll_back(state, self.steps.savepoints.get(kept));",
        without: "",
    },
    Guard {
        name: "redrive-position",
        file: "host/src/engine/worker/redrive.rs",
        code: "self.note(&mut tasks[task.0], input, offset + 1, turn.writer)?;",
        without: "",
    },
    Guard {
        name: "namesake",
        file: "host/src/control/deploy.rs",
        code: "await_deleted_namesakes(engine, name)?;",
        without: "",
    },
    Guard {
        name: "reset-awaits-pause",
        file: "host/src/control/reset.rs",
        code: "await_pause(engine, transform)?;",
        without: "",
    },
    Guard {
        name: "watermark-ends",
        file: "host/src/engine/time/publisher.rs",
        code: "&outputs.collect(), Position::TrueEnd",
        without: "&outputs.collect(), Position::StableEnd",
    },
    Guard {
        name: "table-barrier",
        file: "host/src/engine/worker/ordering.rs",
        code: "return Next::Wait(reason);",
        without: "",
    },
];
