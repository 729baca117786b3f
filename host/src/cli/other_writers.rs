//! What `ichido apply` refuses because another transform writes a topic, or has written it.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::client::{Client, field, items};
use super::specs::{SpecJson, topics};

fn shared_topic(spec: &SpecJson, transform: &Value, fields: &[&str]) -> Option<String> {
    let others = topics(transform["spec"].as_object()?, fields);
    topics(spec, fields).into_iter().find(|topic| others.contains(topic))
}

/// `managed_by` as a pipeline's name, which is the same in any checkout, and an environment.
fn pipeline_and_env(owner: &str) -> (&str, Option<&str>) {
    (owner.split(['@', '/']).next().unwrap_or(owner), owner.split_once('/').map(|(_, env)| env))
}

/// It goes by the cluster and not by the files: environments on separate clusters may use the same names.
pub fn check_environments(all: &Value, pipeline: &str, spec: &SpecJson) -> Result<()> {
    let (name, env) = pipeline_and_env(pipeline);
    for transform in items(all, "transforms") {
        if let Some(owner) = transform["spec"]["managed_by"].as_str()
            && matches!(pipeline_and_env(owner), (other_name, other_env) if other_name == name && other_env != env)
            && let Some(topic) = shared_topic(spec, transform, &["outputs", "dead_letter_topic"])
        {
            bail!(
                "it would write {topic}, as {} of {owner} does. Give each environment its own topics",
                field(transform, "name")
            );
        }
    }
    Ok(())
}

/// For a new transform. `gone` are those that the folder no longer has: it may be one of them, renamed.
pub fn check_writes_nothing_again(client: &Client, (all, gone): (&Value, &[&Value]), spec: &SpecJson) -> Result<()> {
    if spec.get("start").is_some_and(|start| start != "earliest") {
        return Ok(());
    }
    for old in gone.iter().filter(|old| shared_topic(spec, old, &["inputs"]).is_some()) {
        if let Some(topic) = shared_topic(spec, old, &["outputs"]) {
            let name = field(old, "name");
            bail!(
                "it would write again to {topic} what {name} has. Keep the name {name}; or pause that one, and give this one \
                 start = {{ group = {} }}, or deploy it from a snapshot if it has state; or add --start-over",
                old["status"]["group"]
            );
        }
    }
    let existing = client.get("topics")?;
    for topic in topics(spec, &["outputs"]) {
        let is_written = |transform: &Value| items(&transform["spec"], "outputs").any(|output| *output == topic);
        if items(&existing, "topics").any(|found| found["name"] == topic) && !items(all, "transforms").any(is_written) {
            ensure!(
                items(&client.get(&format!("topics/{topic}/records?last=1"))?, "records").next().is_none(),
                "{topic} has records, perhaps of a transform that was pruned, and this one would read its inputs from \
                 their start. Give it a later start, or add --start-over"
            );
        }
    }
    Ok(())
}
