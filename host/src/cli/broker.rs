//! `ichido kafka` and `ichido registry`.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::arguments;
use crate::local_kafka;
use crate::local_kafka::Node;

#[derive(clap::Args)]
pub struct Args {
    /// Where the broker keeps its data
    #[arg(long, required_unless_present = "fetch")]
    data_dir: Option<PathBuf>,
    /// The port for clients, on loopback
    #[arg(long, visible_alias = "kafka-port", default_value_t = local_kafka::DEFAULT_PORT)]
    port: u16,
    /// The port for the controller quorum [default: the next one]
    #[arg(long)]
    controller_port: Option<u16>,
    /// This node's id
    #[arg(long, default_value_t = 1)]
    node_id: u32,
    /// The controllers of a cluster of several nodes, as ID@HOST:PORT,…
    #[arg(long)]
    voters: Option<String>,
    /// The most memory for Java's heap
    #[arg(long, default_value = "1g")]
    heap: String,
    /// The Apache Kafka release
    #[arg(long, default_value = local_kafka::DEFAULT_VERSION)]
    kafka_version: String,
    /// A broker setting
    #[arg(long, value_name = "NAME=VALUE", value_parser = arguments::name_value)]
    set: Vec<(String, String)>,
    /// Only download Kafka, and print the folder of its jars
    #[arg(long)]
    fetch: bool,
}

#[derive(clap::Args)]
pub struct RegistryArgs {
    /// Where it keeps its schemas
    #[arg(long, required_unless_present = "fetch")]
    data_dir: Option<PathBuf>,
    /// Its port, on loopback
    #[arg(long, visible_alias = "registry-port", default_value_t = local_kafka::registry::DEFAULT_PORT)]
    port: u16,
    /// Only download it, and print its folder
    #[arg(long)]
    fetch: bool,
}

pub fn run_registry(args: RegistryArgs) -> Result<()> {
    let Some(dir) = args.data_dir.filter(|_| !args.fetch) else {
        println!("{}", local_kafka::registry::fetch()?.display());
        return Ok(());
    };
    let mut command = local_kafka::registry::prepare(&dir, args.port)?;
    eprintln!("Starting a schema registry at {}", local_kafka::registry::url(args.port));
    Err(command.exec()).context("cannot run java")
}

pub fn run(args: Args) -> Result<()> {
    let Some(dir) = args.data_dir.filter(|_| !args.fetch) else {
        println!("{}", local_kafka::fetch(&args.kafka_version)?.display());
        return Ok(());
    };
    let node = Node {
        dir,
        version: args.kafka_version,
        id: args.node_id,
        port: args.port,
        controller_port: args.controller_port,
        voters: args.voters,
        heap: args.heap,
        overrides: args.set,
    };
    Err(node.prepare()?.exec()).context("cannot run java")
}
