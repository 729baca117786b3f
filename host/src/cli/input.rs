//! Reads users' files as they are really saved. Everything that takes a file goes through here.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::value::RawValue;

use crate::model::{Bytes, OwnedRecord};
use crate::runtime;

const BOM: &[u8] = b"\xef\xbb\xbf";
const MAX_LINE_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    /// Each line is a value
    #[default]
    Lines,
    /// Each line is a JSON record
    Records,
}

/// UTF-8 with no byte-order mark.
fn decode(bytes: Vec<u8>) -> Result<Vec<u8>> {
    let (unit, body): (fn([u8; 2]) -> u16, _) = match &bytes[..] {
        [0xff, 0xfe, body @ ..] => (u16::from_le_bytes, body),
        [0xfe, 0xff, body @ ..] => (u16::from_be_bytes, body),
        _ => return Ok(bytes.strip_prefix(BOM).map(Vec::from).unwrap_or(bytes)),
    };
    let (pairs, odd) = body.as_chunks();
    let text: Option<String> = char::decode_utf16(pairs.iter().copied().map(unit)).map(Result::ok).collect();
    text.filter(|_| odd.is_empty()).map(String::into_bytes).context("the input starts as UTF-16, but is not")
}

pub fn read_text(path: &Path) -> Result<String> {
    let read = || -> Result<_> { Ok(String::from_utf8(decode(std::fs::read(path)?)?)?) };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// One line, with numbers and strings exactly as they were written.
fn compact(json: &RawValue) -> Vec<u8> {
    let (mut quoted, mut escaped) = (false, false);
    let significant = |byte: &u8| {
        quoted ^= *byte == b'"' && !escaped;
        escaped = *byte == b'\\' && !escaped;
        quoted || !byte.is_ascii_whitespace()
    };
    json.get().bytes().filter(significant).collect()
}

/// The values of an array, or of indented objects one after another. `None` if it is plain lines.
fn document(text: &[u8]) -> Result<Option<Vec<Vec<u8>>>> {
    let text = text.trim_ascii_end();
    let body = text.trim_ascii_start();
    let first_line = body.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
    if first_line == b"{" {
        let values = serde_json::Deserializer::from_slice(text).into_iter().map(|value| value.map(compact));
        return Ok(Some(values.collect::<Result<_, _>>().context("the input starts as indented JSON, but is not")?));
    }
    let Some(rest) = body.strip_prefix(b"[") else {
        return Ok(None);
    };
    match serde_json::from_slice::<Vec<&RawValue>>(text) {
        Ok(values) => Ok(Some(values.into_iter().map(compact).collect())),
        // Lines that are each an array, or text such as `[info] started`.
        Err(_) if serde_json::from_slice::<&RawValue>(first_line).is_ok() => Ok(None),
        Err(_) if first_line != b"[" && !matches!(rest.trim_ascii_start().first(), Some(b'{' | b'[' | b'"')) => {
            Ok(None)
        }
        Err(error) => bail!("the input starts as a JSON array, but is not one: {error}"),
    }
}

type Values = Box<dyn Iterator<Item = Result<(usize, Vec<u8>)>> + Send>;

fn lines(mut reader: impl BufRead + Send + 'static) -> Values {
    let mut number = 0;
    Box::new(std::iter::from_fn(move || {
        loop {
            let mut line = Vec::new();
            number += 1;
            match reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
                Ok(0) => return None,
                Ok(len) if len as u64 == MAX_LINE_BYTES => {
                    return Some(Err(anyhow!("line {number} is over {} MiB", MAX_LINE_BYTES >> 20)));
                }
                Ok(_) => {}
                Err(error) => return Some(Err(anyhow!("cannot read the input: {error}"))),
            }
            while line.pop_if(|byte| matches!(byte, b'\n' | b'\r')).is_some() {}
            // Files joined with `cat` have a mark at each seam.
            line.drain(..if line.starts_with(BOM) { BOM.len() } else { 0 });
            if !line.trim_ascii().is_empty() {
                return Some(Ok((number, line)));
            }
        }
    }))
}

/// Lines are passed on as they come, so a pipe need never end. Other forms are read whole.
fn values(mut reader: impl BufRead + Send + 'static) -> Result<(&'static str, Values)> {
    let mut head = Vec::new();
    let first_line = |head: &[u8]| head.strip_prefix(BOM).unwrap_or(head).trim_ascii().to_vec();
    while first_line(&head).is_empty() && reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut head)? > 0 {}
    let first = first_line(&head);
    let old_mac = !head.contains(&b'\n') && first.contains(&b'\r');
    if !(old_mac || first == b"{" || matches!(first[..], [b'[', ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..])) {
        return Ok(("line", lines(Cursor::new(head).chain(reader))));
    }
    reader.read_to_end(&mut head)?;
    let mut text = decode(head)?;
    if !text.contains(&b'\n') {
        text.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    }
    Ok(match document(&text)? {
        Some(values) => ("element", Box::new((1..).zip(values).map(Ok))),
        None => ("line", lines(Cursor::new(text))),
    })
}

/// A record, and where in the input it was.
pub struct Entry {
    pub place: String,
    pub record: OwnedRecord,
}

/// No path, or `-`, is standard input.
pub fn open(path: Option<&Path>, format: Format) -> Result<impl Iterator<Item = Result<Entry>> + Send + use<>> {
    let (unit, values) = match path.filter(|path| *path != "-") {
        None => values(BufReader::new(io::stdin()))?,
        Some(path) => {
            let file = std::fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            values(BufReader::new(file)).with_context(|| format!("cannot read {}", path.display()))?
        }
    };
    Ok(values.map(move |value| {
        let (number, value) = value?;
        let place = format!("{unit} {number}");
        let record = match format {
            Format::Lines => OwnedRecord { value: Some(Bytes(value)), ..OwnedRecord::default() },
            Format::Records if !value.trim_ascii_start().starts_with(b"{") => {
                bail!("{place} is not a JSON record")
            }
            Format::Records => {
                serde_json::from_slice(&value).with_context(|| format!("{place} is not a JSON record"))?
            }
        };
        Ok(Entry { place, record })
    }))
}

pub fn read_all(path: &Path, format: Format) -> Result<Vec<OwnedRecord>> {
    open(Some(path), format)?.map(|entry| Ok(entry?.record)).collect()
}

/// Groups records into batches of bounded size, and ends a batch early when the input pauses.
pub fn batches(
    records: impl Iterator<Item = Result<OwnedRecord>> + Send + 'static,
    max_records: usize,
    mut each: impl FnMut(Vec<OwnedRecord>) -> Result<()>,
) -> Result<()> {
    const MAX_BYTES: usize = 1 << 20;
    const PATIENCE: std::time::Duration = std::time::Duration::from_millis(100);
    let (sender, receiver) = std::sync::mpsc::sync_channel(256);
    runtime::spawn("input", move || {
        records.into_iter().all(|record| sender.send(record).is_ok());
    })?;
    while let Ok(first) = receiver.recv() {
        let deadline = std::time::Instant::now() + PATIENCE;
        let more = std::iter::from_fn(|| {
            receiver.recv_timeout(deadline.saturating_duration_since(std::time::Instant::now())).ok()
        });
        let (mut batch, mut bytes, mut fault) = (Vec::new(), 0, Ok(()));
        for record in [first].into_iter().chain(more) {
            match record {
                Ok(record) => {
                    bytes += record.borrow().size();
                    batch.push(record);
                }
                Err(error) => fault = Err(error),
            }
            if fault.is_err() || batch.len() >= max_records || bytes >= MAX_BYTES {
                break;
            }
        }
        // What came before a bad line is not lost.
        if !batch.is_empty() {
            each(batch)?;
        }
        fault?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<Vec<String>> {
        values(Cursor::new(bytes.to_vec()))?.1.map(|value| Ok(String::from_utf8(value?.1)?)).collect()
    }

    #[test]
    fn every_way_of_saving_gives_the_same_values() {
        let (a, b) = (r#"{"n":1.10,"s":"a \" \\"}"#, r#"{"n":12345678901234567890,"s":"一度"}"#);
        let utf16: Vec<u8> = format!("\u{feff}{a}\r\n{b}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let indented = |json: &str| json.replace('{', "{\n  ").replace(',', ",\n  ").replace(':', ": ");
        let forms = [
            format!("{a}\n{b}"),
            format!("\u{feff}\r\n{a}\r\n \r\n\u{feff}{b}\r\n\r\n"),
            format!("{a}\r{b}\r"),
            format!("\u{feff} [{a},{b}]"),
            format!("[\n{},\n{}\n]\n", indented(a), indented(b)),
            format!("{}\n{}\n", indented(a), indented(b)),
        ];
        for form in forms.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(read(&form).unwrap(), [a, b], "{:?}", String::from_utf8_lossy(&form));
        }
    }

    #[test]
    fn a_bracket_does_not_always_start_an_array() {
        assert_eq!(read(b"[1,2]\n[3]\n").unwrap(), ["[1,2]", "[3]"]);
        assert_eq!(read(b"[info] up\n").unwrap(), ["[info] up"]);
        assert!(read(b"[{\"a\":1},\n{\"a\":").unwrap_err().to_string().contains("line 2"));
    }
}
