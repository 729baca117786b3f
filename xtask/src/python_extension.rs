//! The Python SDK's C extension, which ships built so that its users need no Clang.
//!
//! The built file is stamped with a digest of its sources and with the compiler's version. Any
//! machine can check the first. One with the same compiler also checks every byte.

use crate::shell::{Run, command, program_in};
use crate::{languages, paths, tools};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::PathBuf;

const SOURCES: &str = "guest-sdk/python/native";
/// componentize-py links any file with this ending into the component.
const SHIPPED: &str = "guest-sdk/python/sdk/ichido/_native.cpython-314-wasm32-wasi.so";
/// The version of Python that componentize-py embeds. Only its headers are used.
const PYTHON: &str = "3.14.0";

/// Clang 14 makes position-independent Wasm only for Emscripten. So the driver finds WASI's
/// headers, and the compiler proper gets Emscripten's triple but WASI's macros.
const COMPILE: &str = "--target=wasm32-wasi -Xclang -triple -Xclang wasm32-unknown-emscripten \
                       -U__EMSCRIPTEN__ -D__wasi__ -fPIC -fvisibility=hidden \
                       -O2 -DNDEBUG -msign-ext -mnontrapping-fptoint \
                       -std=gnu11 -Wall -Wextra -Werror -include wasm32_config.h -c";
const LINK: &str = "--experimental-pic -shared --allow-undefined";

/// `cargo xtask python-extension`.
pub fn rebuild() -> Result<()> {
    languages::set_up()?;
    let built = build(&Stamp::current()?)?;
    fs::write(paths::root().join(SHIPPED), built)?;
    println!("{SHIPPED}");
    Ok(())
}

pub fn check() -> Result<()> {
    let mut format = program_in(
        SOURCES,
        languages::python_tool("clang-format"),
        "--dry-run --Werror",
    );
    format.args(source_names()?).run()?;

    let stamp = Stamp::current()?;
    let built = build(&stamp)?;
    let shipped = fs::read(paths::root().join(SHIPPED))?;
    let has = |text: &str| String::from_utf8_lossy(&shipped).contains(text);
    let agrees = if has(&stamp.compiler) {
        built == shipped
    } else {
        has(&stamp.sources)
    };
    ensure!(
        agrees,
        "{SHIPPED} was not built from {SOURCES} as it is now: run `cargo xtask python-extension`"
    );
    Ok(())
}

struct Stamp {
    sources: String,
    compiler: String,
}

impl Stamp {
    fn current() -> Result<Self> {
        let mut inputs = format!("{PYTHON}\n{COMPILE}\n{LINK}\n");
        for name in source_names()? {
            let source = fs::read_to_string(paths::root().join(SOURCES).join(&name))?;
            inputs += &format!("{name} {}\n{source}", source.len());
        }
        let digest = command(".", "git hash-object --stdin").feed(&inputs)?;
        let version = program_in(".", languages::wasm_clang(), "--version").read()?;
        let version = version.lines().next().context("Clang gave no version")?;
        Ok(Self {
            sources: format!("sources: {digest}\n"),
            compiler: format!("compiler: {version}\n"),
        })
    }

    /// A custom section of Wasm: its id, its size in two bytes of LEB128, its name and its content.
    fn section(&self) -> Vec<u8> {
        let name = "ichido.stamp";
        let content = format!("{name}{}{}", self.sources, self.compiler);
        let size = 1 + content.len();
        let head = [0, size as u8 | 0x80, (size >> 7) as u8, name.len() as u8];
        [&head, content.as_bytes()].concat()
    }
}

fn source_names() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(paths::root().join(SOURCES))? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.retain(|name| name.ends_with(".c") || name.ends_with(".h"));
    names.sort();
    Ok(names)
}

fn build(stamp: &Stamp) -> Result<Vec<u8>> {
    let (clang, headers) = (languages::wasm_clang(), python_headers()?);
    let scratch = paths::emptied(paths::target().join("python-extension"))?;
    let linker = program_in(".", &clang, "-print-prog-name=wasm-ld").read()?;
    let mut link = program_in(&scratch, linker, LINK);
    for name in source_names()?.iter().filter(|name| name.ends_with(".c")) {
        let object = format!("{name}.o");
        let mut compile = program_in(SOURCES, &clang, COMPILE);
        compile.arg("-isystem").arg(&headers).arg(name);
        compile.arg("-o").arg(scratch.join(&object)).run()?;
        link.arg(object);
    }
    link.args(["-o", "_native.so"]).run()?;
    Ok([fs::read(scratch.join("_native.so"))?, stamp.section()].concat())
}

fn python_headers() -> Result<PathBuf> {
    let prefix = tools::conda_prefix(&format!("python-{PYTHON}"))?;
    let headers = prefix.join("include/python3.14");
    if !headers.join("Python.h").exists() {
        let package = format!("--no-deps python={PYTHON}=*_cp314");
        tools::install_from_conda_forge(&prefix, &package)
            .with_context(|| format!("the headers of Python {PYTHON} are needed"))?;
    }
    Ok(headers)
}
