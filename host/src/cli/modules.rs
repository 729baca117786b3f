//! `ichido module`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::client::{Client, Connection, field, items};
use super::{arguments, output};
use crate::model::format_ms;
use crate::wire::MAX_MODULE_BYTES;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Store a new version
    Upload {
        #[arg(value_parser = arguments::name)]
        name: String,
        file: PathBuf,
    },
    /// List the stored versions
    List,
    /// Save a version to a file
    Download {
        #[arg(value_parser = arguments::name)]
        name: String,
        version: u32,
        file: PathBuf,
    },
    /// Delete a version that is not in use
    Delete {
        #[arg(value_parser = arguments::name)]
        name: String,
        version: u32,
    },
}

/// `source` is a digest of what it was built from.
pub fn upload(client: &Client, name: &str, file: &Path, source: Option<&str>) -> Result<Value> {
    let wasm = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(wasm.len() <= MAX_MODULE_BYTES, "{} is over the limit of {} MiB", file.display(), MAX_MODULE_BYTES >> 20);
    // Otherwise a refusal that comes before a large body is read would show as a broken pipe.
    let headers = [("content-type", "application/wasm"), ("expect", "100-continue")];
    let query = source.map(|source| format!("?source={source}")).unwrap_or_default();
    let version: Value = serde_json::from_slice(
        client.send("POST", &format!("modules/{name}/versions{query}"), &headers, &wasm)?.body(),
    )?;
    items(&version, "notes")
        .filter_map(Value::as_str)
        .for_each(|note| eprintln!("note: {}", crate::text::printable(note)));
    Ok(version)
}

pub fn run(args: Args) -> Result<()> {
    let client = args.connection.open()?;
    match args.command {
        Command::Upload { name, file } => client.show(&upload(&client, &name, &file, None)?, |version| {
            output::line(format!("Stored {name} version {}", version["version"]))
        }),
        Command::List => client.show(&client.get("modules")?, |reply| {
            let row = |version: &Value| {
                let used_by: Vec<_> = items(version, "used_by").filter_map(Value::as_str).collect();
                let [name, number, size, abi, author, sha256] =
                    ["name", "version", "size", "abi", "author", "sha256"].map(|name| field(version, name));
                [
                    name,
                    number,
                    size,
                    abi,
                    sha256.chars().take(12).collect(),
                    output::or_dash(version["created_at"].as_i64().map(format_ms)),
                    author,
                    used_by.join(","),
                ]
            };
            output::table(
                ["module", "version", "bytes", "abi", "sha256", "created", "author", "used by"],
                items(reply, "modules").flat_map(|module| items(module, "versions")).map(row),
            )
        }),
        Command::Download { name, version, file } => {
            let wasm = client.send("GET", &format!("modules/{name}/versions/{version}/wasm"), &[], &[])?.into_body();
            std::fs::write(&file, &wasm).with_context(|| format!("cannot write {}", file.display()))?;
            client.show(&json!({"name": name, "version": version, "size": wasm.len()}), |_| {
                output::line(format!("Saved {}", file.display()))
            })
        }
        Command::Delete { name, version } => client
            .show(&client.call("DELETE", &format!("modules/{name}/versions/{version}"), &Value::Null)?, |_| {
                output::line(format!("Deleted {name} version {version}"))
            }),
    }
}
