//! A running `ichido dev`, and the command line that talks to it.

use crate::shell::{self, POLL, program_in};
use anyhow::{Context, Result, bail, ensure};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// The first start downloads Kafka.
const START_LIMIT: Duration = Duration::from_secs(15 * 60);
const STOP_LIMIT: Duration = Duration::from_secs(90);

const SIGHUP: i32 = 1;
const SIGINT: i32 = 2;
const SIGTERM: i32 = 15;

unsafe extern "C" {
    fn signal(number: i32, handler: extern "C" fn(i32)) -> usize;
    safe fn kill(process: i32, number: i32) -> i32;
}

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_interruption(_: i32) {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

/// Whether Ctrl-C, or another request to stop, has come since a [`Dev`] was started.
pub fn was_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Stops when dropped.
pub struct Dev {
    process: Child,
    binary: PathBuf,
    listen: String,
}

impl Dev {
    /// Starts it on a new, empty `data_dir`, and waits until it is ready.
    pub fn start(binary: &Path, data_dir: PathBuf, listen: &str, kafka_port: u16) -> Result<Self> {
        // Otherwise another host could answer in place of this one.
        TcpListener::bind(listen).with_context(|| format!("cannot listen on {listen}"))?;
        crate::paths::emptied(data_dir.clone())?;
        for number in [SIGHUP, SIGINT, SIGTERM] {
            // SAFETY: the handler only stores to an atomic.
            unsafe { signal(number, note_interruption) };
        }
        let args = format!("dev --listen {listen} --kafka-port {kafka_port} --data-dir");
        let mut command = program_in(&data_dir, binary, &args);
        if std::env::var_os("ICHIDO_LOG_LEVEL").is_none() {
            // Routine lines would push the console's address off the screen.
            command.env("ICHIDO_LOG_LEVEL", "warn");
        }
        // In a group of its own it gets one signal, from `stop`, rather than Ctrl-C as well.
        command.arg(&data_dir).stdin(Stdio::null()).process_group(0);
        let mut dev = Self {
            process: shell::start(&mut command)?,
            binary: binary.into(),
            listen: listen.into(),
        };
        dev.wait_until("the host to be ready", START_LIMIT, |dev| {
            Ok(dev.get("/readyz").is_ok())
        })?;
        Ok(dev)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.listen)
    }

    /// An operating command, split at spaces.
    pub fn cli(&self, args: &str) -> Command {
        let mut command = program_in(".", &self.binary, args);
        command.args(["--url", &self.url()]);
        command
    }

    /// The body of a 200 response.
    pub fn get(&self, path: &str) -> Result<String> {
        let mut stream = TcpStream::connect(&self.listen)?;
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        let request = format!("GET {path} HTTP/1.0\r\nHost: {}\r\n\r\n", self.listen);
        stream.write_all(request.as_bytes())?;
        let mut response = String::new();
        stream.read_to_string(&mut response)?;
        let (head, body) = response
            .split_once("\r\n\r\n")
            .context("no HTTP response")?;
        ensure!(
            head.split(' ').nth(1) == Some("200"),
            "GET {path} gave {head}"
        );
        Ok(body.into())
    }

    /// Fails if the host has ended, or the user wants to stop.
    pub fn check_running(&mut self) -> Result<()> {
        ensure!(!was_interrupted(), "interrupted");
        match self.process.try_wait()? {
            Some(status) => bail!("`ichido dev` ended ({status})"),
            None => Ok(()),
        }
    }

    pub fn wait_until(
        &mut self,
        what: &str,
        limit: Duration,
        holds: impl Fn(&Self) -> Result<bool>,
    ) -> Result<()> {
        let began = Instant::now();
        while !holds(self)? {
            self.check_running()?;
            ensure!(began.elapsed() < limit, "waited {limit:?} for {what}");
            std::thread::sleep(2 * POLL);
        }
        Ok(())
    }

    /// Stops the host and its broker, and requires a clean exit.
    pub fn stop(&mut self) -> Result<()> {
        if self.process.try_wait()?.is_none() {
            kill(self.process.id() as i32, SIGTERM);
        }
        let status = shell::end_within(&mut self.process, STOP_LIMIT)?;
        let status = status.context("`ichido dev` did not stop, and was killed")?;
        ensure!(status.success(), "`ichido dev` ended badly ({status})");
        Ok(())
    }
}

impl Drop for Dev {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
