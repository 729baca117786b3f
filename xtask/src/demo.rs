//! `cargo xtask demo`: a whole pipeline on a fresh broker, fed until Ctrl-C.

use crate::dev::{self, Dev};
use crate::orders::{self, Orders};
use crate::shell::{Run, command, program_in};
use crate::{binaries, guests, languages, paths, tools};
use anyhow::{Context, Result, bail};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Each sample, and the flags that deploy it. Upstream comes first, as it creates the topics.
const PIPELINE: [(&str, &str); 4] = [
    ("validate", "--input orders --output orders-valid"),
    (
        "mask",
        "--input orders-valid --output orders-masked --set FIELD=email",
    ),
    (
        "enrich",
        "--input orders-valid --output orders-enriched --table customers --set TABLE=customers \
         --set FIELD=customer --set TAKE=country --set INTO=country",
    ),
    (
        "window-totals",
        "--input orders-enriched --output totals-by-country --state --key-by /country \
         --set SUM=amount_cents --set WINDOW_SECONDS=60 --set GRACE_SECONDS=10",
    ),
];

const DIAGRAM: &str =
    "  orders ─ validate ┬ enrich (customers table) ─ window-totals ─ totals-by-country
                    └ mask ─ orders-masked";

/// The flow from database to database is run by a program beside the tests, whose harness it uses.
fn postgres(flags: &[&str]) -> Result<()> {
    tools::ensure(&[
        tools::C_TOOLCHAIN,
        tools::JAVA,
        tools::JAVA_21,
        tools::GO,
        tools::PYTHON,
        tools::POSTGRES,
    ])?;
    languages::set_up_python()?;
    let (guests, binary) = (guests::samples()?, binaries::host("--package ichido")?);
    program_in(".", &binary, "kafka --fetch").read()?;
    program_in(".", &binary, "registry --fetch").read()?;
    command("tests", "go run ./postgres")
        .args(flags)
        .env("ICHIDO_BIN", binary)
        .env("ICHIDO_GUESTS", guests)
        .env("ICHIDO_PYTHON", languages::python_tool("python"))
        .run()
}

pub fn run(mut flags: &[&str]) -> Result<()> {
    if let ["--postgres", flags @ ..] = flags {
        return postgres(flags);
    }
    let (mut listen, mut kafka_port) = ("127.0.0.1:8420", 19092);
    while !flags.is_empty() {
        match flags {
            ["--listen", address, ..] => listen = address,
            ["--kafka-port", port, ..] => kafka_port = port.parse().context("--kafka-port")?,
            _ => bail!("demo takes only --listen H:P and --kafka-port N"),
        }
        flags = &flags[2..];
    }
    tools::ensure(&[tools::C_TOOLCHAIN, tools::JAVA])?;
    guests::samples()?;
    let binary = binaries::host("--package ichido")?;

    let data_dir = paths::target().join(format!("demo-{kafka_port}"));
    let outcome = Dev::start(&binary, data_dir, listen, kafka_port).and_then(|mut dev| {
        let mut orders = Orders::default();
        deploy(&mut dev, &mut orders)?;
        let (url, binary) = (dev.url(), binary.display());
        println!(
            "\n{DIAGRAM}\n\n\
             One order in a hundred is spoilt on purpose, and becomes a dead letter of validate.\n\
             Kafka:    127.0.0.1:{kafka_port}\n\
             Totals:   {binary} consume totals-by-country -f --url {url}\n\
             Console:  {url}\n\
             Press Ctrl-C to stop."
        );
        loop {
            dev.check_running()?;
            // One slow moment of the broker should not end the demo.
            if let Err(error) = produce(&dev, &orders.live()) {
                dev.check_running()?;
                eprintln!("warning: {error:#}");
            }
            std::thread::sleep(Duration::from_secs(1));
        }
    });
    if dev::was_interrupted() {
        Ok(())
    } else {
        outcome
    }
}

fn deploy(dev: &mut Dev, orders: &mut Orders) -> Result<()> {
    dev.cli("topic create orders --partitions 3").read()?;
    dev.cli("topic create customers --compacted").read()?;
    dev.cli("produce customers --key-field id")
        .feed(&orders::customers())?;
    for (sample, flags) in PIPELINE {
        dev.check_running()?;
        eprintln!("Deploying {sample}");
        let on_error = format!("--on-error dead-letter --dead-letter-topic {sample}-dead-letters");
        let mut deploy = dev.cli(&format!("deploy {flags} {on_error} --create-topics"));
        deploy
            .arg(guests::folder().join(format!("{sample}.wasm")))
            .read()?;
    }
    // With a past, there are totals to look at straight away.
    produce(
        dev,
        &orders.history(SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis()),
    )?;
    dev.wait_until("the first totals", Duration::from_secs(120), |dev| {
        Ok(!dev
            .cli("consume totals-by-country --max 1")
            .read()?
            .is_empty())
    })
}

fn produce(dev: &Dev, records: &str) -> Result<()> {
    dev.cli("produce orders --format records")
        .feed(records)
        .map(drop)
}
