//! `ichido new` and `ichido build`. Each language's template and recipe live with its SDK.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, sync_channel};

use anyhow::{Context, Result, bail, ensure};
use notify::{Event, RecursiveMode, Watcher};
use serde::{Deserialize, Serialize};

use super::{arguments, input, output};
use crate::dirs;
use crate::model::names;

const MANIFEST: &str = "ichido.toml";
const SDK_DIR: &str = "ichido-sdk";

/// The WIT, and each language's SDK, template and recipe.
#[derive(rust_embed::Embed)]
#[folder = "assets"]
#[exclude = "console/*"]
#[exclude = "*/{node_modules,target,dist,__pycache__,.mypy_cache,.ruff_cache}/*"]
#[exclude = "*/Cargo.lock"]
struct Assets;

/// With paths relative to `dir`.
fn assets_under(dir: &str) -> impl Iterator<Item = (String, Vec<u8>)> {
    Assets::iter().filter_map(move |path| {
        Some((path.strip_prefix(dir)?.strip_prefix('/')?.to_owned(), Assets::get(&path)?.data.into()))
    })
}

#[derive(Clone, Copy, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Language {
    Rust,
    Go,
    Python,
    Js,
    Ts,
    C,
}

impl Language {
    fn asset(self, path: &str) -> String {
        format!("guest-sdk/{}/{path}", output::word(&self))
    }
}

#[derive(clap::Args)]
pub struct NewArgs {
    /// The name of the transform, and of the folder to create
    #[arg(value_parser = arguments::name)]
    name: String,
    /// The language to write it in
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    pub name: String,
    lang: Language,
    #[serde(default)]
    pub spec: serde_json::Map<String, serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Recipe {
    artifact: Option<String>,
    needs: Vec<Need>,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Need {
    check: Vec<String>,
    /// Whether the check prints a path that must exist.
    #[serde(default)]
    prints_path: bool,
    install: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    run: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    unless_exists: Option<PathBuf>,
}

fn fill(template: &str, name: &str) -> String {
    template.replace("{{name}}", name).replace("{{snake_name}}", &name.replace('-', "_"))
}

/// The suffix keeps tools from taking a template for a project of their own.
fn write_file(dir: &Path, path: &str, contents: &[u8]) -> Result<()> {
    let path = dir.join(path.strip_suffix(".tmpl").unwrap_or(path));
    dirs::create(path.parent().unwrap_or(dir))?;
    std::fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))
}

fn write_sdk(dir: &Path, language: Language) -> Result<()> {
    let sdk = dir.join(SDK_DIR);
    assets_under(&language.asset("sdk")).try_for_each(|(path, contents)| write_file(&sdk, &path, &contents))?;
    assets_under("wit").try_for_each(|(path, contents)| write_file(&sdk.join("wit"), &path, &contents))
}

pub fn create(NewArgs { name, lang }: &NewArgs) -> Result<()> {
    let dir = Path::new(name);
    ensure!(
        !dir.exists() || dir.read_dir().is_ok_and(|mut entries| entries.next().is_none()),
        "{name} exists already, and is not an empty folder"
    );
    ensure!(
        !matches!(lang, Language::Rust) || !name.starts_with(|c: char| c.is_ascii_digit()),
        "the name of a Rust project cannot start with a digit"
    );
    for (path, contents) in assets_under(&lang.asset("template")) {
        write_file(dir, &path, fill(&String::from_utf8_lossy(&contents), name).as_bytes())?;
    }
    write_sdk(dir, *lang)?;
    let language = output::word(lang);
    let manifest = format!(
        "name = \"{name}\"\nlang = \"{language}\"\n\n[spec]\ninputs = [\"{name}-in\"]\noutputs = [\"{name}-out\"]\ncreate_topics = true\n"
    );
    write_file(dir, MANIFEST, manifest.as_bytes())?;
    output::line(format!("Created {name}. With `ichido dev` running:\n  cd {name}\n  ichido deploy"))
}

impl Project {
    /// The project in the current folder.
    pub fn load() -> Result<Self> {
        ensure!(
            Path::new(MANIFEST).exists(),
            "there is no {MANIFEST} here. Go to a project's folder, or start one with `ichido new`"
        );
        let project: Self = toml::from_str(&input::read_text(Path::new(MANIFEST))?)
            .with_context(|| format!("cannot read {MANIFEST}"))?;
        names::check_name(&project.name).map_err(anyhow::Error::msg).context(MANIFEST)?;
        Ok(project)
    }

    /// A first word `$VARIABLE:-default` lets the user choose the tool.
    fn command(&self, words: &[String]) -> Command {
        let program = match words[0].strip_prefix('$').and_then(|rest| rest.split_once(":-")) {
            Some((variable, default)) => {
                std::env::var_os(variable).filter(|value| !value.is_empty()).unwrap_or(default.into())
            }
            None => words[0].clone().into(),
        };
        let mut command = crate::child::command(program);
        command.args(words[1..].iter().map(|word| fill(word, &self.name))).stdin(Stdio::null());
        command
    }

    /// Returns the module's path.
    pub fn build(&self) -> Result<PathBuf> {
        let recipe: Recipe = toml::from_slice(
            &Assets::get(&self.lang.asset("build.toml")).context("this build has no recipe for the language")?.data,
        )?;
        for need in &recipe.needs {
            let output = self.command(&need.check).output().ok().filter(|output| output.status.success());
            if !output.is_some_and(|output| {
                !need.prints_path || Path::new(String::from_utf8_lossy(&output.stdout).trim()).exists()
            }) {
                bail!("{}", need.install.trim());
            }
        }
        if !Path::new(SDK_DIR).exists() {
            write_sdk(Path::new("."), self.lang)?;
        }
        dirs::create(Path::new("build"))?;
        for step in recipe.steps.iter().filter(|step| !step.unless_exists.as_ref().is_some_and(|path| path.exists())) {
            let mut command = self.command(&step.run);
            let program = command.get_program().display().to_string();
            // Standard output is kept for this program's own, which may be JSON.
            let status = command
                .envs(&step.env)
                .stdout(std::io::stderr())
                .status()
                .with_context(|| format!("cannot run {program}"))?;
            ensure!(status.success(), "the build failed: {program} ended with {status}");
        }
        let wasm = PathBuf::from(format!("build/{}.wasm", self.name));
        if let Some(artifact) = recipe.artifact.map(|artifact| fill(&artifact, &self.name)) {
            std::fs::copy(&artifact, &wasm)
                .with_context(|| format!("the build made no {artifact}; is the package named as in {MANIFEST}?"))?;
        }
        Ok(wasm)
    }
}

/// Tells of each change to the sources in the current folder, for as long as the watcher is kept.
pub fn watch() -> Result<(impl Watcher, Receiver<()>)> {
    const GENERATED: &[&str] = &["build", "target", "node_modules", "__pycache__", "Cargo.lock", "package-lock.json"];
    let (root, (sender, changes)) = (Path::new(".").canonicalize()?, sync_channel(1));
    let within = root.clone();
    let is_source = move |path: &PathBuf| {
        let mut names = path.strip_prefix(&within).into_iter().flatten().map(|name| name.to_string_lossy());
        !path.is_dir() && !names.any(|name| name.starts_with('.') || GENERATED.contains(&&*name))
    };
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(&is_source)) {
            let _ = sender.try_send(());
        }
    })?;
    watcher.watch(&root, RecursiveMode::Recursive).context("cannot watch this folder")?;
    Ok((watcher, changes))
}
