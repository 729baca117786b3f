//! The machine that this host runs on: its name, its secrets, and its room for workers.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use openssl::hash::MessageDigest;
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::engine::Machine;
use crate::model::Secret;

/// The catalog is kept for ever, so a guess at a secret must be slow to check against it.
const DIGEST_ROUNDS: usize = 50_000;
const MIB: u64 = 1 << 20;
/// A worker takes a while to make its clients and its guest, and only then shows in the measurements.
const SETTLING: Duration = Duration::from_secs(3);
/// What is kept free for the API, for previews and for clients that are being replaced.
const SPARE_WORKERS: u64 = 4;

pub struct LocalMachine {
    secrets_dir: Option<PathBuf>,
    admitted: Mutex<Vec<Instant>>,
}

/// Something of which a process may have only so much.
struct Allowance {
    name: &'static str,
    limit: Option<u64>,
    used: Option<u64>,
    per_worker: u64,
}

fn read_number(path: &str) -> Option<u64> {
    std::fs::read_to_string(path).ok()?.trim().parse().ok()
}

/// Only Linux says what is used. Elsewhere every worker is admitted.
fn allowances(brokers: u64) -> [Allowance; 5] {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let measured = |name: &str| {
        status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse::<u64>().ok())
    };
    let limit = |resource| getrlimit(resource).current;
    let cgroup = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let cgroup = format!("/sys/fs/cgroup{}", cgroup.lines().find_map(|line| line.strip_prefix("0::")).unwrap_or(""));
    // For each broker, the group member has a thread, a pipe and a connection, and the reader and the producer have three connections.
    let (threads, descriptors) = (5 + brokers, 8 + 6 * brokers);
    let memory = 64 * MIB + 2 * MIB * threads;
    let open = std::fs::read_dir("/proc/self/fd").ok().map(|open| open.count() as u64);
    let allowance = |name, limit, used, per_worker| Allowance { name, limit, used, per_worker };
    [
        allowance(
            "bytes of memory (RLIMIT_DATA)",
            limit(Resource::Data),
            measured("VmData:").map(|kib| kib << 10),
            memory,
        ),
        // Each guest's memory reserves 4 GiB of addresses, and guards.
        allowance(
            "bytes of addresses (RLIMIT_AS)",
            limit(Resource::As),
            measured("VmSize:").map(|kib| kib << 10),
            memory + 4200 * MIB,
        ),
        allowance("file descriptors (RLIMIT_NOFILE)", limit(Resource::Nofile), open, descriptors),
        allowance("threads (RLIMIT_NPROC)", limit(Resource::Nproc), measured("Threads:"), threads),
        allowance(
            "threads (pids.max)",
            read_number(&format!("{cgroup}/pids.max")),
            read_number(&format!("{cgroup}/pids.current")),
            threads,
        ),
    ]
}

impl LocalMachine {
    /// Also readies the process for many workers. Call it before any Kafka client is made.
    pub fn new(secrets_dir: Option<PathBuf>) -> Self {
        // The usual soft limit of 1024 is soon reached.
        let files = getrlimit(Resource::Nofile);
        let most = files.maximum.unwrap_or(u64::MAX).min(1 << 20);
        let _ =
            setrlimit(Resource::Nofile, Rlimit { current: files.current.map(|current| current.max(most)), ..files });
        // SAFETY: ignoring a signal installs no handler. A file that grows past its limit is then an error like any other.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        shrink_default_stack();
        Self { secrets_dir, admitted: Mutex::default() }
    }
}

/// librdkafka's threads would each get 8 MiB, which counts against `RLIMIT_DATA`.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn shrink_default_stack() {
    unsafe extern "C" {
        fn pthread_setattr_default_np(attributes: *const libc::pthread_attr_t) -> libc::c_int;
    }
    let mut attributes = std::mem::MaybeUninit::uninit();
    // SAFETY: the attributes are initialised before they are used, and the default is a copy of them.
    unsafe {
        if libc::pthread_attr_init(attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), 2 * MIB as usize);
            pthread_setattr_default_np(attributes.as_ptr());
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn shrink_default_stack() {}

impl Machine for LocalMachine {
    fn name(&self) -> String {
        let mut name = [0u8; 256];
        // SAFETY: the buffer is longer than it is said to be, so it stays terminated.
        unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
        std::ffi::CStr::from_bytes_until_nul(&name).map(|name| name.to_string_lossy().into_owned()).unwrap_or_default()
    }

    fn secret(&self, secret: &Secret) -> Result<String, String> {
        match (secret, &self.secrets_dir) {
            (Secret::Env(variable), _) => {
                std::env::var(variable).map_err(|_| format!("{variable} is not set, or is not UTF-8"))
            }
            (Secret::File(file), None) => Err(format!("it is in the file {file}, but the host has no --secrets-dir")),
            (Secret::File(file), Some(dir)) => {
                let text = std::fs::read_to_string(dir.join(file))
                    .map_err(|error| format!("cannot read the file {file}: {error}"))?;
                Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
            }
        }
    }

    fn digest(&self, value: &str, salt: &str) -> Result<String, String> {
        let mut digest = [0; 8];
        openssl::pkcs5::pbkdf2_hmac(
            value.as_bytes(),
            salt.as_bytes(),
            DIGEST_ROUNDS,
            MessageDigest::sha256(),
            &mut digest,
        )
        .map_err(|error| error.to_string())?;
        Ok(hex::encode(digest))
    }

    /// librdkafka aborts the process when it cannot start a thread, so this must refuse first.
    fn admit_worker(&self, brokers: usize) -> Result<(), String> {
        let mut admitted = self.admitted.lock();
        admitted.retain(|at| at.elapsed() < SETTLING);
        let workers = admitted.len() as u64 + 1 + SPARE_WORKERS;
        for Allowance { name, limit, used, per_worker } in allowances(brokers.max(1) as u64) {
            if let Some((limit, used)) = limit.zip(used).filter(|(limit, used)| used + workers * per_worker > *limit) {
                let spare = (workers - 1) * per_worker;
                return Err(format!(
                    "it uses {used} of its {limit} {name} and keeps {spare} in reserve, and a worker needs about {per_worker}"
                ));
            }
        }
        admitted.push(Instant::now());
        Ok(())
    }
}
