//! A registry's wire format: how a key or a value names its schema, in a prefix or in a header.

use std::sync::Arc;
use std::time::Duration;

use super::registry::{Definition, Registry, Schema, SchemaError, SchemaId};
use crate::model::{Part, Record, SchemaChoice, SchemaName, SchemaType, varint};

/// How one key or value is written.
#[derive(Clone)]
pub struct Framing {
    id: SchemaId,
    schema: Arc<Schema>,
    message: usize,
    pub in_header: bool,
}

fn id_header<'a>(record: &Record<'a>, part: Part) -> Option<&'a [u8]> {
    record.headers.iter().rfind(|header| header.name == part.header())?.value
}

/// A guess. It takes only small ids, since most binary numbers start with a zero too.
pub fn looks_framed(record: &Record, part: Part) -> bool {
    record.part(part).is_some_and(|bytes| {
        matches!(bytes, [0, 0, a, b, c, ..] if a | b | c != 0) || id_header(record, part).is_some()
    })
}

pub fn unformatted(topic: &str) -> String {
    format!(
        "{topic} looks to be in a schema registry's wire format, and has no format; \
         to get JSON, add \"formats\": {{\"{topic}\": {{\"value\": \"registry\"}}}} to the spec"
    )
}

fn take_id(frame: &mut &[u8], in_header: bool) -> Result<SchemaId, String> {
    let cut = || "it ends inside its schema id".to_owned();
    match frame.split_off_first() {
        Some(0) => {
            let (id, rest) = frame.split_first_chunk().ok_or_else(cut)?;
            *frame = rest;
            let id = i32::from_be_bytes(*id);
            u32::try_from(id).map(SchemaId::Number).map_err(|_| format!("its schema id, {id}, is negative"))
        }
        Some(1) if in_header => {
            let (guid, rest) = frame.split_first_chunk().ok_or_else(cut)?;
            *frame = rest;
            Ok(SchemaId::Guid(*guid))
        }
        Some(magic) => Err(format!("its magic byte is {magic:#04x}, not 0, so it is not in a registry's wire format")),
        None => Err("it is empty, so it has no schema id".into()),
    }
}

fn take_message(frame: &mut &[u8], schema: &Schema) -> Option<usize> {
    if schema.kind != SchemaType::Protobuf {
        return Some(0);
    }
    let indexes: Vec<_> = match varint::take(frame)? {
        0 => return Some(0),
        count @ 1..=100 => (0..count).map(|_| varint::take(frame)).collect::<Option<_>>()?,
        _ => return None,
    };
    schema.messages.iter().position(|message| message.indexes == indexes)
}

impl Framing {
    /// Also returns what follows the frame. `None` if the part is null.
    pub fn of<'a>(
        registry: &dyn Registry,
        record: &Record<'a>,
        part: Part,
        patience: Duration,
    ) -> Result<Option<(Self, &'a [u8])>, SchemaError> {
        let Some(bytes) = record.part(part) else {
            return Ok(None);
        };
        let header = id_header(record, part);
        let (mut frame, in_header) = (header.unwrap_or(bytes), header.is_some());
        let id = take_id(&mut frame, in_header).map_err(SchemaError::Refused)?;
        let schema = registry.schema(id, patience)?;
        let message = take_message(&mut frame, &schema)
            .ok_or_else(|| SchemaError::Refused(format!("its message indexes name no message of schema {id}")))?;
        Ok(Some((Self { id, schema, message, in_header }, if in_header { bytes } else { frame })))
    }

    /// `message` may leave out its package.
    pub fn new(
        registry: &dyn Registry,
        id: SchemaId,
        message: Option<&str>,
        patience: Duration,
    ) -> Result<Self, SchemaError> {
        let schema = registry.schema(id, patience)?;
        let message = match message.filter(|name| !name.is_empty()) {
            None => 0,
            Some(wanted) => {
                let names = || schema.messages.iter().map(|message| &*message.name);
                let suffix = format!(".{wanted}");
                let found = names().position(|name| name == wanted);
                found.or_else(|| names().position(|name| name.ends_with(&suffix))).ok_or_else(|| {
                    let names = names().collect::<Vec<_>>().join(", ");
                    SchemaError::Refused(format!("schema {id} has no message {wanted:?}; it has {names}"))
                })?
            }
        };
        Ok(Self { id, schema, message, in_header: matches!(id, SchemaId::Guid(_)) })
    }

    pub fn named(registry: &dyn Registry, name: &SchemaName, patience: Duration) -> Result<Self, SchemaError> {
        let guid = || Some(SchemaId::Guid(hex::decode(name.guid.as_ref()?.replace('-', "")).ok()?.try_into().ok()?));
        let id = name.id.map(SchemaId::Number).or_else(guid);
        let id = id.ok_or_else(|| SchemaError::Refused("its schema needs an id or a GUID".into()))?;
        Self::new(registry, id, Some(&name.name), patience)
    }

    /// Registers a choice's text, or finds its version, and returns the choice as a revision holds it.
    pub fn pin(
        registry: &dyn Registry,
        choice: &SchemaChoice,
        default_subject: String,
        patience: Duration,
    ) -> Result<(SchemaChoice, Self), SchemaError> {
        let subject = choice.subject.clone().unwrap_or(default_subject);
        let find = || match choice.definition() {
            Some(definition) => registry.subjects().register(&subject, &definition),
            None => registry.subjects().version(&subject, choice.version),
        };
        // A registry can lose a reply. Asking again adds no second version.
        let found = match find() {
            Err(SchemaError::Unavailable(_)) => find()?,
            answer => answer?,
        };
        let framing = Self::new(registry, SchemaId::Number(found.id), choice.message.as_deref(), patience)?;
        let (version, id, message) = (Some(found.version), Some(found.id), choice.message.clone());
        Ok((SchemaChoice { subject: Some(subject), version, id, message, r#type: None, schema: None }, framing))
    }

    pub fn name(&self) -> SchemaName {
        let (id, guid) = match self.id {
            SchemaId::Number(id) => (Some(id), None),
            guid => (None, Some(guid.to_string())),
        };
        SchemaName { id, guid, r#type: self.schema.kind, name: self.schema.messages[self.message].name.clone() }
    }

    pub fn decode(&self, body: &[u8], json: &mut Vec<u8>) -> Result<(), SchemaError> {
        let decoded = self.schema.messages[self.message].codec.decode(body, json);
        decoded.map_err(|reason| SchemaError::Refused(format!("it does not match schema {}: {reason}", self.id)))
    }

    /// The prefix, or the header's value.
    pub fn put_frame(&self, out: &mut Vec<u8>) {
        match self.id {
            SchemaId::Number(id) => out.extend([0].into_iter().chain(id.to_be_bytes())),
            SchemaId::Guid(guid) => out.extend([1].into_iter().chain(guid)),
        }
        match &self.schema.messages[self.message].indexes[..] {
            [] => {}
            [0] => out.push(0),
            indexes => [indexes.len() as i64].iter().chain(indexes).for_each(|&number| varint::put(out, number)),
        }
    }

    /// Most modules write a key as bare text, so a key that does not fit as JSON is tried as a string.
    pub fn put_body(&self, part: Part, json: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        let (codec, start) = (&self.schema.messages[self.message].codec, out.len());
        let json = str::from_utf8(json).map_err(|_| format!("the {} is not UTF-8, so it is not JSON", part.name()))?;
        let Err(reason) = codec.encode(json, out) else {
            return Ok(());
        };
        out.truncate(start);
        if part == Part::Key && codec.encode(&serde_json::Value::from(json).to_string(), out).is_ok() {
            return Ok(());
        }
        Err(format!("the {} does not fit schema {}: {reason}", part.name(), self.id))
    }
}

impl SchemaChoice {
    pub fn definition(&self) -> Option<Definition> {
        Some(Definition { kind: self.r#type?, text: self.schema.clone()?, references: Vec::new() })
    }
}
