//! Tells what kind of guest an upload is, and makes a component of a core module that needs to be one.

use std::borrow::Cow;

use anyhow::{Context, Result, bail};
use wasi_preview1_component_adapter_provider::WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER;
use wasmparser::{Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

use super::binding::interface;
use super::{core_batch, redpanda, wasi_p1};

const TRANSFORM_WIT: &str = include_str!("../../assets/wit/transform.wit");
const HELPERS_WIT: &str = include_str!("../../assets/wit/helpers.wit");
const OPTIONAL_IMPORTS: &str =
    "import timers; import windows; import joins; import in-order; import dedup; import expiring;";

pub enum Prepared<'a> {
    Component(Cow<'a, [u8]>),
    Core,
}

#[derive(Default)]
struct Outline<'a> {
    imported_modules: Vec<&'a str>,
    exports: Vec<&'a str>,
    embeds_wit: bool,
}

impl Outline<'_> {
    fn exports_interface(&self, name: &str) -> bool {
        let prefix = format!("{}#", interface(name));
        self.exports.iter().any(|export| export.starts_with(&prefix))
    }
}

pub fn prepare(wasm: &[u8]) -> Result<Prepared<'_>> {
    if !wasm.starts_with(b"\0asm") {
        bail!("it is not a WebAssembly binary: it does not start with \\0asm");
    }
    let outline = outline(wasm).context("it is truncated or corrupt")?;
    if Parser::is_component(wasm) {
        Ok(Prepared::Component(wasm.into()))
    } else if outline.exports.contains(&core_batch::PROCESS) || outline.imported_modules.contains(&redpanda::MODULE) {
        Ok(Prepared::Core)
    } else if outline.exports_interface("processor") {
        let wrapped = wrap(wasm, &outline).context("it does not fit the transform world: an import is unknown, or an export is missing or has the wrong signature")?;
        Ok(Prepared::Component(wrapped.into()))
    } else {
        bail!(
            "it does not export {}#process or {}, and is not a Redpanda transform",
            interface("processor"),
            core_batch::PROCESS
        )
    }
}

fn outline(wasm: &[u8]) -> Result<Outline<'_>> {
    let mut outline = Outline::default();
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    outline.imported_modules.push(import?.module);
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    outline.exports.push(export?.name);
                }
            }
            Payload::CustomSection(section) => outline.embeds_wit |= section.name().starts_with("component-type"),
            _ => {}
        }
    }
    Ok(outline)
}

fn wrap(wasm: &[u8], outline: &Outline) -> Result<Vec<u8>> {
    let mut module = wasm.to_vec();
    if !outline.embeds_wit {
        let optional = ["initializer", "timer-handler"].into_iter().filter(|name| outline.exports_interface(name));
        let exports: String = optional.map(|name| format!("export {name};")).collect();
        let mut resolve = Resolve::default();
        let package = resolve.push_str(
            "transform.wit",
            &format!(
                "{TRANSFORM_WIT}{HELPERS_WIT}world uploaded {{ include transform; {OPTIONAL_IMPORTS} {exports} }}"
            ),
        )?;
        let world = resolve.select_world(&[package], Some("uploaded"))?;
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    }
    let mut encoder = ComponentEncoder::default().validate(true).module(&module)?;
    if outline.imported_modules.contains(&wasi_p1::MODULE) {
        encoder = encoder.adapter(wasi_p1::MODULE, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?;
    }
    encoder.encode()
}
