//! Turns a user's bytes into text. Everything that takes a file goes through here.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};

/// A byte-order mark is dropped, and says if it is UTF-16. Other bytes pass as they are.
pub fn decoding<R: Read>(reader: R) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader)
}

pub fn read_text(path: &Path) -> Result<String> {
    let read = std::fs::File::open(path).and_then(|file| std::io::read_to_string(decoding(file)));
    read.with_context(|| format!("cannot read {}", path.display()))
}

/// Without the line break that editors and `echo` add.
pub fn read_secret(path: &Path) -> Result<String> {
    Ok(read_text(path)?.trim_end_matches(['\r', '\n']).to_owned())
}
