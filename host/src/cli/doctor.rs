//! `ichido doctor`.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::json;

use super::cluster_args::{ClusterArgs, KafkaArgs};
use super::output::{self, line, word};
use super::registry::RegistryArgs;
use crate::cluster::Link;
use crate::doctor::{Verdict, examine};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    kafka: KafkaArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    registry: RegistryArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let (clients, registry) = (args.kafka.clients(&args.cluster)?, args.registry.open()?);
    let link = Link::new(Arc::new(clients.clone()), &args.cluster.cluster, args.kafka.replication_factor)?;
    let findings = examine(&link, &clients, registry.as_deref());
    let is_fit = findings.iter().all(|finding| finding.verdict != Verdict::Failed);
    if args.json {
        line(output::json(&json!({"ok": is_fit, "checks": findings}))?)?;
    } else {
        for finding in &findings {
            let remedy = finding.remedy.as_ref().map(|remedy| format!("\n{:23}{remedy}.", "")).unwrap_or_default();
            line(format!("{:9}{:14}{}{remedy}", word(&finding.verdict), finding.check, finding.detail))?;
        }
    }
    ensure!(is_fit, "Ichido cannot keep its promise on this cluster as it is");
    Ok(())
}
