//! One running guest, whichever way in it uses.

use std::fmt::Write;
use std::sync::Arc;

use wasmtime::{Trap, WasmBacktrace};

use super::budget::{Exceeded, is_host_fault};
use super::compiler::Linked;
use super::context::{Context, Environment, Steps};
use super::guest_log::GuestLog;
use super::{Failure, FailureKind, Program, Results, component, core_batch, redpanda};
use crate::record::Record;
use crate::state::{self, PartitionState, Timer};
use crate::text::clip;

const MAX_FRAMES: usize = 16;

/// Records of one partition, in order.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub records: &'a [Record<'a>],
}

/// After any of these, the instance must be dropped.
pub enum CallError {
    Guest(Failure),
    State(state::Error),
    /// The system refused memory, or something else that the guest was entitled to.
    Host(String),
}

/// A way in. Each appends its results in the batch world's encoding.
pub(super) trait Guest {
    /// `None` when the guest never returns, and so keeps its context. It then has no state.
    fn context(&mut self) -> Option<&mut Context>;
    fn process(&mut self, batch: &Batch, results: &mut Vec<u8>) -> wasmtime::Result<()>;
    fn on_timer(&mut self, partition: i32, timer: &Timer, results: &mut Vec<u8>) -> wasmtime::Result<()>;
}

pub(super) const NO_TIMER_HANDLER: &str = "a timer is due, but the module has no timer handler";

/// What a guest's `init` returned.
#[derive(Debug, thiserror::Error)]
#[error("init failed: {0}")]
pub(super) struct InitFailed(pub String);

pub struct Instance {
    guest: Box<dyn Guest>,
    environment: Arc<Environment>,
    log: GuestLog,
}

impl Instance {
    /// Instantiates the program and runs its `init`.
    pub fn start(program: &Program, environment: &Arc<Environment>) -> Result<Self, CallError> {
        let log = GuestLog::new(environment.log.clone(), environment.secrets.clone());
        let context = Context::new(environment.clone(), log.clone());
        let started = match &program.linked {
            Linked::Component(linked) => component::start(linked, context),
            Linked::CoreBatch(linked) => core_batch::start(linked, context),
            Linked::Redpanda(linked) => redpanda::start(linked, context),
        };
        let last_words = log.finish_call();
        let mut guest = started.map_err(|error| classify(error, &last_words, environment))?;
        if let Some(context) = guest.context() {
            context.starting = false;
            context.budget.end();
        }
        Ok(Self { guest, environment: environment.clone(), log })
    }

    /// With state, `steps` must hold the records' timestamps and the first savepoint; the call adds
    /// one for each further record that it starts.
    pub fn process<'a>(
        &mut self,
        batch: &Batch,
        state: &mut Option<Box<PartitionState>>,
        steps: &mut Steps,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Results<'a>, CallError> {
        let stepwise = self.guest.context().is_some() && state.is_some();
        let called = self.call(state, steps, buffer, |guest, buffer| guest.process(batch, buffer));
        if state.is_some() && !stepwise {
            // It cannot have touched the state, so every record starts from the same one.
            steps.savepoints.resize(batch.records.len(), steps.savepoints[0]);
        }
        let started = if state.is_some() { steps.savepoints.len() } else { batch.records.len() };
        self.finish(called.and_then(|()| Results::decode(buffer, started)))
    }

    pub fn on_timer<'a>(
        &mut self,
        partition: i32,
        timer: &Timer,
        state: &mut Option<Box<PartitionState>>,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Results<'a>, CallError> {
        let called =
            self.call(state, &mut Steps::default(), buffer, |guest, buffer| guest.on_timer(partition, timer, buffer));
        self.finish(called.and_then(|()| Results::decode(buffer, 1)))
    }

    fn call(
        &mut self,
        state: &mut Option<Box<PartitionState>>,
        steps: &mut Steps,
        buffer: &mut Vec<u8>,
        call: impl FnOnce(&mut dyn Guest, &mut Vec<u8>) -> wasmtime::Result<()>,
    ) -> wasmtime::Result<()> {
        let mut exchange = |context: &mut Context| {
            std::mem::swap(&mut context.state, state);
            std::mem::swap(&mut context.steps, steps);
        };
        if let Some(context) = self.guest.context() {
            exchange(context);
            context.written_before_call = context.state.as_ref().map_or(0, |state| state.written_bytes());
            context.budget.begin();
        }
        buffer.clear();
        let called = call(&mut *self.guest, buffer);
        if let Some(context) = self.guest.context() {
            context.budget.end();
            exchange(context);
        }
        called
    }

    fn finish<'a>(&self, results: wasmtime::Result<Results<'a>>) -> Result<Results<'a>, CallError> {
        let last_words = self.log.finish_call();
        results.map_err(|error| classify(error, &last_words, &self.environment))
    }
}

fn classify(error: wasmtime::Error, last_words: &str, environment: &Environment) -> CallError {
    match error.downcast::<state::Error>() {
        Ok(error) => CallError::State(error),
        Err(error) if is_host_fault(&error) => CallError::Host(error.root_cause().to_string()),
        Err(error) => CallError::Guest(describe(&error, last_words, environment)),
    }
}

fn describe(error: &wasmtime::Error, last_words: &str, environment: &Environment) -> Failure {
    let cause = error.root_cause().to_string();
    let (kind, cause) = match error.downcast_ref::<Trap>() {
        Some(Trap::StackOverflow) => (FailureKind::Limit, "the guest overflowed its stack".to_owned()),
        _ if error.is::<Exceeded>() => (FailureKind::Limit, cause),
        _ if error.is::<InitFailed>() => (FailureKind::Error, cause),
        // wasmtime's type for the limit on what one call may copy out of a guest is private, so
        // only its name shows it. No text of a guest's is ever the whole of a cause.
        _ if format!("{:?}", error.root_cause()) == "HostcallFuelExhausted" => {
            (FailureKind::Limit, "the guest gave too much output in one call".to_owned())
        }
        _ => (FailureKind::Trap, cause),
    };
    let mut message = environment.secrets.line(cause.as_bytes());
    if kind == FailureKind::Trap {
        message.insert_str(0, last_words);
    }
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    for frame in frames.iter().take(MAX_FRAMES) {
        let _ = match frame.func_name() {
            Some(name) => write!(message, "\n  at {}", clip(&format!("{:#}", rustc_demangle::demangle(name)), 160)),
            None => write!(message, "\n  at function {}", frame.func_index()),
        };
    }
    Failure { kind, message }
}
