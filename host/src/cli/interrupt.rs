//! Lets a command that Ctrl-C or SIGTERM interrupts finish its step, and tidy up. A second signal ends it at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use tokio::signal::unix::{SignalKind, signal};

pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn catch() -> Result<Self> {
        let executor = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let (mut interrupts, mut terminations) = {
            let _entered = executor.enter();
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
        };
        let has_come = Arc::<AtomicBool>::default();
        let flag = has_come.clone();
        crate::runtime::spawn("interrupt", move || {
            executor.block_on(async {
                loop {
                    tokio::select! { _ = interrupts.recv() => {}, _ = terminations.recv() => {} }
                    if flag.swap(true, Ordering::Relaxed) {
                        std::process::exit(130);
                    }
                }
            })
        })?;
        Ok(Self(has_come))
    }

    pub fn check(&self) -> Result<()> {
        ensure!(!self.0.load(Ordering::Relaxed), "interrupted");
        Ok(())
    }
}
