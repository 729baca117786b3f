//! Has Wasm turned into native code, once, and links it. Native code is loaded only from this host's own cache.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;
use wasmtime::component::Component;
use wasmtime::{Engine, Module, Precompiled};

use super::{codegen, component, core_batch, redpanda};
use crate::dirs;
use crate::text::clip;

/// How often a running guest's time limit is checked.
const TICK: Duration = Duration::from_millis(10);

/// The way in that a module uses.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Abi {
    Record,
    Batch,
    Redpanda,
}

#[derive(Debug, thiserror::Error)]
#[error("the module is not a usable transform: {0}")]
pub struct InvalidModule(String);

pub(super) enum Linked {
    Component(component::Linked),
    CoreBatch(core_batch::Linked),
    Redpanda(redpanda::Linked),
}

/// Compiled, with its imports and exports checked.
pub struct Program {
    pub(super) linked: Linked,
    pub abi: Abi,
    /// What its uploader should know.
    pub notes: Vec<String>,
}

pub struct Compiler {
    engine: Engine,
    cache: PathBuf,
    /// Differs between builds whose native code is not interchangeable.
    flavour: String,
}

impl Compiler {
    pub fn new(cache: PathBuf) -> anyhow::Result<Self> {
        let engine = codegen::engine()?;
        let ticked = engine.weak();
        std::thread::Builder::new().name("epoch".into()).spawn(move || {
            while let Some(engine) = ticked.upgrade() {
                engine.increment_epoch();
                std::thread::sleep(TICK);
            }
        })?;
        let mut hasher = DefaultHasher::new();
        (engine.precompile_compatibility_hash(), env!("CARGO_PKG_VERSION")).hash(&mut hasher);
        Ok(Self { engine, cache, flavour: format!("{:016x}", hasher.finish()) })
    }

    pub fn sha256(wasm: &[u8]) -> String {
        hex::encode(Sha256::digest(wasm))
    }

    fn path(&self, sha256: &str) -> PathBuf {
        self.cache.join(format!("{sha256}.{}", self.flavour))
    }

    /// `None` when it is missing or damaged.
    pub fn cached(&self, sha256: &str) -> Option<Program> {
        let file = std::fs::read(self.path(sha256)).ok()?;
        let (checksum, native) = file.split_at_checked(Sha256::output_size())?;
        (Sha256::digest(native)[..] == *checksum).then(|| self.load(native).ok())?
    }

    pub fn compile(&self, wasm: &[u8], sha256: &str) -> Result<Program, InvalidModule> {
        let compile = || -> anyhow::Result<Program> {
            let native = codegen::generate(wasm)?;
            let program = self.load(&native)?;
            let stored = std::fs::create_dir_all(&self.cache)
                .and_then(|()| dirs::write_atomically(&self.path(sha256), &[&Sha256::digest(&native), &native]));
            if let Err(error) = stored {
                tracing::warn!("cannot cache compiled code in {}: {error}", self.cache.display());
            }
            Ok(program)
        };
        match catch_unwind(AssertUnwindSafe(compile)) {
            Ok(compiled) => compiled.map_err(|error| InvalidModule(clip(&format!("{error:#}"), 2000))),
            Err(_) => Err(InvalidModule("its native code cannot be loaded".into())),
        }
    }

    fn load(&self, native: &[u8]) -> wasmtime::Result<Program> {
        // SAFETY, for both: this host compiled `native`, and has checked that it is intact.
        if Engine::detect_precompiled(native) == Some(Precompiled::Component) {
            let (linked, abi) = component::link(&unsafe { Component::deserialize(&self.engine, native) }?)?;
            return Ok(Program { linked: Linked::Component(linked), abi, notes: Vec::new() });
        }
        let module = unsafe { Module::deserialize(&self.engine, native) }?;
        if module.get_export(core_batch::PROCESS).is_some() {
            return Ok(Program {
                linked: Linked::CoreBatch(core_batch::link(&module)?),
                abi: Abi::Batch,
                notes: Vec::new(),
            });
        }
        let registry = module.imports().find(|import| import.module() == redpanda::REGISTRY);
        let note = registry.map(|_| "The module imports Redpanda's schema registry. Its calls will be told that the registry is switched off.".to_owned());
        Ok(Program {
            linked: Linked::Redpanda(redpanda::link(&module)?),
            abi: Abi::Redpanda,
            notes: note.into_iter().collect(),
        })
    }

    /// Deletes cached code of other builds and of modules that are not wanted, once it is `age` old.
    pub fn prune(&self, age: Duration, wanted: impl Fn(&str) -> bool) {
        let old = |path: &Path| {
            path.metadata().and_then(|file| file.modified()).is_ok_and(|at| at.elapsed().is_ok_and(|since| since > age))
        };
        for path in std::fs::read_dir(&self.cache).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let sha256 = path.file_stem().and_then(|stem| stem.to_str()).unwrap_or("");
            if (path != self.path(sha256) || !wanted(sha256)) && old(&path) {
                let _ = std::fs::remove_file(&path);
            }
        }
    }
}
