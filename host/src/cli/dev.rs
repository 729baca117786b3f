//! `ichido dev`: a host, and a broker that lives as long as it does.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::output;
use super::serve::{Host, HostArgs, Ready};
use crate::librdkafka::Settings;
use crate::local_kafka;
use crate::local_kafka::Node;

const BROKER_STOP: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// The broker's port, on loopback
    #[arg(long, env = "ICHIDO_KAFKA_PORT", default_value_t = local_kafka::DEFAULT_PORT)]
    kafka_port: u16,
    /// The Apache Kafka release
    #[arg(long, env = "ICHIDO_KAFKA_VERSION", default_value = local_kafka::DEFAULT_VERSION)]
    kafka_version: String,
    #[command(flatten)]
    host: HostArgs,
}

struct Broker(Child);

impl Drop for Broker {
    fn drop(&mut self) {
        let deadline = Instant::now() + BROKER_STOP;
        if matches!(self.0.try_wait(), Ok(None)) {
            // SAFETY: the child has not been reaped, so the id is still its own.
            unsafe { libc::kill(self.0.id() as i32, libc::SIGTERM) };
        }
        while matches!(self.0.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(50));
        }
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn run(args: Args) -> Result<()> {
    let host = Host::prepare(args.host, "dev")?;
    let dir = host.data_dir.join("kafka");
    let node = Node {
        dir: dir.clone(),
        version: args.kafka_version,
        id: 1,
        port: args.kafka_port,
        controller_port: None,
        voters: None,
        heap: "1g".into(),
        overrides: Vec::new(),
    };
    let mut command = node.prepare()?;
    let log_path = dir.join("broker.log");
    let log = File::create(&log_path)?;
    // A group of its own, so that Ctrl-C does not take the broker from workers that are committing.
    command.stdout(log.try_clone()?).stderr(log).process_group(0);
    #[cfg(target_os = "linux")]
    // SAFETY: the call is safe between fork and exec. It stops the broker if this process is killed.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            Ok(())
        });
    }
    eprintln!("Starting Apache Kafka {}; its log is {}", node.version, log_path.display());
    let mut broker = Broker(command.spawn().context("cannot run java")?);
    let brokers = format!("127.0.0.1:{}", args.kafka_port);
    host.run(Settings::new(&brokers, Vec::new())?, None, |ready| watch(ready, &mut broker, &brokers, &log_path))
}

async fn watch(ready: Ready, broker: &mut Broker, brokers: &str, log: &Path) -> anyhow::Error {
    let mut announced = false;
    while matches!(broker.0.try_wait(), Ok(None)) {
        if !announced && ready.is_ready() {
            announced = true;
            let _ = output::line(format!("Ichido is ready.\n  Console and API: {}\n  Kafka: {brokers}", ready.url));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    anyhow!("the Kafka broker has stopped; {} says why", log.display())
}
