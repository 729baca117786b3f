//! Decodes records to JSON before a guest, and encodes its JSON after it, as a spec's `formats` say.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::framing::Framing;
use super::registry::{Registry, SchemaError, SchemaId, require_registry};
use crate::model::{Format, Header, Part, Record, Spec};

enum Encoding {
    AsInput,
    Pinned(Framing),
}

#[derive(Default)]
pub struct Formats {
    pub registry: Option<Arc<dyn Registry>>,
    /// Whether the guest may register schemas itself.
    pub may_register: bool,
    /// By topic, whether its key and its value have a format.
    parts: BTreeMap<String, [bool; 2]>,
    /// Only the outputs that have one.
    encodings: BTreeMap<String, [Option<Encoding>; 2]>,
}

/// For a record's key and its value: how it was written, and where its JSON is in a buffer.
#[derive(Default)]
pub struct Decoded([Option<(Framing, Range<usize>)>; 2]);

/// For an output's key and its value: where its bytes are in a buffer, and its header's if it has one.
#[derive(Default)]
pub struct Encoded([Option<(Place, Option<Place>)>; 2]);
type Place = Range<usize>;

/// Readers try the header first, so one left from other bytes would make them misread these.
fn replace<'a>(record: &mut Record<'a>, part: Part, bytes: &'a [u8]) {
    *record.part_mut(part) = Some(bytes);
    record.headers.retain(|header| header.name != part.header());
}

impl Decoded {
    pub fn of(
        registry: &dyn Registry,
        record: &Record,
        parts: [bool; 2],
        json: &mut Vec<u8>,
        patience: Duration,
    ) -> Result<Self, SchemaError> {
        let mut decoded = Self::default();
        for part in Part::BOTH.into_iter().filter(|&part| parts[part as usize]) {
            let mut decode = || {
                let Some((framing, body)) = Framing::of(registry, record, part, patience)? else {
                    return Ok(None);
                };
                let start = json.len();
                framing.decode(body, json).inspect_err(|_| json.truncate(start))?;
                Ok(Some((framing, start..json.len())))
            };
            let refused = |error: SchemaError| error.about(format_args!("the {} cannot be decoded", part.name()));
            decoded.0[part as usize] = decode().map_err(refused)?;
        }
        Ok(decoded)
    }

    pub fn framing(&self, part: Part) -> Option<&Framing> {
        self.0[part as usize].as_ref().map(|(framing, _)| framing)
    }

    /// The record as a guest sees it.
    pub fn view<'a>(&self, record: &Record<'a>, json: &'a [u8]) -> Record<'a> {
        let mut view = record.clone();
        for (part, decoded) in Part::BOTH.into_iter().zip(&self.0) {
            if let Some((_, place)) = decoded {
                replace(&mut view, part, &json[place.clone()]);
            }
        }
        view
    }
}

impl Encoded {
    pub fn add(&mut self, part: Part, framing: &Framing, json: &[u8], buffer: &mut Vec<u8>) -> Result<(), String> {
        let start = buffer.len();
        framing.put_frame(buffer);
        let frame = start..buffer.len();
        framing.put_body(part, json, buffer)?;
        self.0[part as usize] =
            Some(if framing.in_header { (frame.end..buffer.len(), Some(frame)) } else { (start..buffer.len(), None) });
        Ok(())
    }

    pub fn apply<'a>(&self, record: &mut Record<'a>, buffer: &'a [u8]) {
        for (part, encoded) in Part::BOTH.into_iter().zip(self.0.clone()) {
            if let Some((bytes, header)) = encoded {
                replace(record, part, &buffer[bytes]);
                record.headers.extend(header.map(|at| Header { name: part.header().into(), value: Some(&buffer[at]) }));
            }
        }
    }
}

impl Formats {
    /// The spec's output formats must have been pinned.
    pub fn load(registry: Option<Arc<dyn Registry>>, spec: &Spec, patience: Duration) -> Result<Self, SchemaError> {
        let mut formats = Self { registry, may_register: spec.register_schemas, ..Self::default() };
        for (topic, chosen) in &spec.formats {
            let registry = require_registry(formats.registry.as_ref())?;
            let encoding = |part| match chosen.of(part) {
                Some(Format::Input) => Ok(Some(Encoding::AsInput)),
                Some(Format::Schema(choice)) => {
                    let id = SchemaId::Number(choice.id.unwrap_or(0));
                    Framing::new(registry, id, choice.message.as_deref(), patience).map(Encoding::Pinned).map(Some)
                }
                Some(Format::Registry) | None => Ok(None),
            };
            if spec.outputs.contains(topic) {
                let encodings = [encoding(Part::Key)?, encoding(Part::Value)?];
                formats.encodings.insert(topic.clone(), encodings);
            }
            formats.parts.insert(topic.clone(), spec.formatted_parts(topic));
        }
        Ok(formats)
    }

    /// For a caller that runs no guest, and says itself which parts have a format.
    pub fn for_decoding(registry: Option<Arc<dyn Registry>>) -> Self {
        Self { registry, ..Self::default() }
    }

    pub fn parts(&self, topic: &str) -> [bool; 2] {
        self.parts.get(topic).copied().unwrap_or_default()
    }

    pub fn decode(
        &self,
        record: &Record,
        parts: [bool; 2],
        json: &mut Vec<u8>,
        patience: Duration,
    ) -> Result<Decoded, SchemaError> {
        if parts == [false; 2] {
            return Ok(Decoded::default());
        }
        Decoded::of(require_registry(self.registry.as_ref())?, record, parts, json, patience)
    }

    pub fn encodes(&self) -> bool {
        !self.encodings.is_empty()
    }

    /// `input` is the record that the output came of. A timer has none. `keeps_text_key` says that the key
    /// is the input's, which was a string: it must stay one, even if its text happens to be JSON.
    pub fn encode(
        &self,
        topic: &str,
        output: &Record,
        (input, keeps_text_key): (Option<&Decoded>, bool),
        buffer: &mut Vec<u8>,
    ) -> Result<Encoded, String> {
        let mut encoded = Encoded::default();
        for (part, encoding) in Part::BOTH.into_iter().zip(self.encodings.get(topic).into_iter().flatten()) {
            let (Some(encoding), Some(json)) = (encoding, output.part(part)) else {
                continue;
            };
            let framing = match encoding {
                Encoding::Pinned(framing) => framing,
                Encoding::AsInput => input.and_then(|input| input.framing(part)).ok_or_else(|| {
                    let part = part.name();
                    format!(
                        "{topic} takes its {part}'s schema from the input, but this came of a timer or a null {part}"
                    )
                })?,
            };
            let is_text = part == Part::Key && keeps_text_key && matches!(encoding, Encoding::AsInput);
            let quoted = is_text.then(|| serde_json::Value::from(String::from_utf8_lossy(json)).to_string());
            encoded
                .add(part, framing, quoted.as_ref().map_or(json, |quoted| quoted.as_bytes()), buffer)
                .map_err(|reason| format!("in an output to {topic}, {reason}"))?;
        }
        Ok(encoded)
    }
}
