//! Protobuf. `prost-reflect` reads the bytes; the JSON is ours, since the canonical one renames fields,
//! hides zeros and quotes numbers.

mod compile;
mod decode;
mod encode;
mod field;
mod options;
mod survey;
#[cfg(test)]
mod tests;
mod well_known;

use std::any::Any;
use std::collections::BTreeMap;

use prost_reflect::prost_types::DescriptorProto;
use prost_reflect::{DynamicMessage, MessageDescriptor};

use crate::pipeline::{Codec, Message};

pub fn compile(text: &str, references: BTreeMap<String, String>) -> Result<Vec<Message>, String> {
    let (file, as_written) = compile::compile(text, references)?;
    let mut messages = Vec::new();
    list(file.messages().collect(), &as_written, (&[], &[]), &mut messages);
    if messages.is_empty() { Err("it defines no message".into()) } else { Ok(messages) }
}

/// `as_written` are the siblings that the schema spells out, which the entries of a `map<>` are not.
fn list(
    siblings: Vec<MessageDescriptor>,
    as_written: &[DescriptorProto],
    parent: (&[i64], &[i64]),
    messages: &mut Vec<Message>,
) {
    for (index, descriptor) in (0..).zip(siblings).filter(|(_, descriptor)| !descriptor.is_map_entry()) {
        let Some((place, written)) = (0..).zip(as_written).find(|(_, written)| written.name() == descriptor.name())
        else {
            continue;
        };
        let (indexes, descriptor_indexes) = ([parent.0, &[place]].concat(), [parent.1, &[index]].concat());
        messages.push(Message {
            name: descriptor.full_name().to_owned(),
            indexes: indexes.clone(),
            descriptor_indexes: descriptor_indexes.clone(),
            codec: Box::new(descriptor.clone()),
        });
        list(descriptor.child_messages().collect(), &written.nested_type, (&indexes, &descriptor_indexes), messages);
    }
}

fn decode(
    writer: &MessageDescriptor,
    reader: Option<&MessageDescriptor>,
    body: &[u8],
    json: &mut Vec<u8>,
) -> Result<(), String> {
    survey::check(writer, reader, body).map_err(|misfit| misfit.to_string())?;
    let message = DynamicMessage::decode(reader.unwrap_or(writer).clone(), body).map_err(|error| error.to_string())?;
    decode::to_json(&message, json).map_err(|misfit| misfit.to_string())
}

impl Codec for MessageDescriptor {
    fn decode(&self, body: &[u8], json: &mut Vec<u8>) -> Result<(), String> {
        decode(self, None, body, json)
    }

    fn decode_as(&self, reader: &dyn Any, body: &[u8], json: &mut Vec<u8>) -> Option<Result<(), String>> {
        Some(decode(self, Some(reader.downcast_ref()?), body, json))
    }

    fn encode(&self, json: &str, body: &mut Vec<u8>) -> Result<(), String> {
        encode::from_text(self, json, body).map_err(|misfit| misfit.to_string())
    }
}
