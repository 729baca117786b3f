//! `cargo xtask test`: the stages, their order and their timing.

use crate::checks::{self, Built};
use crate::{imports, languages, simulation, tools};
use anyhow::{Result, bail, ensure};
use std::time::Instant;

type Stage = (&'static str, fn(&mut Built) -> Result<()>);

/// A failure in one of these ends the run, since what follows would only fail in the same way.
const PREPARATIONS: [&str; 3] = ["set-up", "guests", "host"];

const STAGES: [Stage; 16] = [
    ("set-up", |_| checks::set_up()),
    // The stages up to `host` leave a core idle much of the time. Not sooner, since the set-up may
    // replace the compiler's packages.
    ("host-start", Built::start_on_host),
    ("guests", |built| built.guests().map(drop)),
    ("format", |_| checks::format()),
    ("imports", |_| imports::check()),
    ("languages", |_| {
        languages::set_up().and_then(|()| languages::check())
    }),
    ("go", |_| checks::go()),
    ("web-lint", |_| checks::web_lint()),
    ("host", |built| built.host().map(drop)),
    ("rust-guests", checks::rust_guests),
    ("host-lint", checks::host_lint),
    ("host-unit", checks::host_unit),
    ("sim", |_| simulation::check()),
    ("blackbox", checks::blackbox),
    ("chaos", checks::chaos),
    ("web", checks::web),
];

pub fn names() -> String {
    STAGES.map(|(name, _)| name).join(", ")
}

/// Runs the named stages, or all. A stage builds what it needs, if an earlier one has not.
pub fn run(chosen: &[&str]) -> Result<()> {
    if let Some(unknown) = chosen
        .iter()
        .find(|&&name| STAGES.iter().all(|stage| stage.0 != name))
    {
        bail!("there is no stage `{unknown}`; there are {}", names());
    }
    use tools::{C_TOOLCHAIN, GO, JAVA, NODE, PYTHON, UTILITIES};
    tools::ensure(&[C_TOOLCHAIN, UTILITIES, JAVA, GO, NODE, PYTHON])?;

    let began = Instant::now();
    let mut built = Built::default();
    let mut summary = String::new();
    let mut failed = Vec::new();
    let is_chosen = |(name, _): &Stage| chosen.is_empty() || chosen.contains(name);
    for (name, stage) in STAGES.into_iter().filter(is_chosen) {
        println!("\n=== {name}");
        let stage_began = Instant::now();
        let outcome = stage(&mut built);
        let verdict = match &outcome {
            Ok(()) => "ok".into(),
            Err(error) => format!("FAILED: {error:#}"),
        };
        let line = format!(
            "{name:<12}{:>6} s  {verdict}\n",
            stage_began.elapsed().as_secs()
        );
        print!("=== {line}");
        summary += &line;
        if outcome.is_err() {
            failed.push(name);
            if PREPARATIONS.contains(&name) {
                break;
            }
        }
    }
    println!(
        "\n{summary}{:<12}{:>6} s",
        "total",
        began.elapsed().as_secs()
    );
    ensure!(
        failed.is_empty(),
        "to repeat what failed: cargo xtask test {}",
        failed.join(" ")
    );
    Ok(())
}
