//! Protobuf. `prost-reflect` reads and writes the bytes; the JSON is ours, since the canonical one
//! renames fields, hides zeros and quotes numbers.

mod compile;
mod decode;
mod encode;
mod survey;
#[cfg(test)]
mod tests;
mod well_known;

use std::collections::BTreeMap;

use prost_reflect::prost::Message as _;
use prost_reflect::{DynamicMessage, MessageDescriptor};

use crate::pipeline::{Codec, Message};

pub fn compile(text: &str, references: BTreeMap<String, String>) -> Result<Vec<Message>, String> {
    let mut messages = Vec::new();
    list(compile::compile(text, references)?.messages().collect(), &[], &mut messages);
    if messages.is_empty() { Err("it defines no message".into()) } else { Ok(messages) }
}

fn list(siblings: Vec<MessageDescriptor>, parent: &[i64], messages: &mut Vec<Message>) {
    for (index, descriptor) in (0..).zip(siblings).filter(|(_, descriptor)| !descriptor.is_map_entry()) {
        let (name, indexes) = (descriptor.full_name().to_owned(), [parent, &[index]].concat());
        let children = descriptor.child_messages().collect();
        messages.push(Message { name, indexes: indexes.clone(), codec: Box::new(descriptor) });
        list(children, &indexes, messages);
    }
}

impl Codec for MessageDescriptor {
    fn decode(&self, body: &[u8], json: &mut Vec<u8>) -> Result<(), String> {
        survey::check(self, body).map_err(|misfit| misfit.to_string())?;
        let message = DynamicMessage::decode(self.clone(), body).map_err(|error| error.to_string())?;
        decode::to_json(&message, json).map_err(|misfit| misfit.to_string())
    }

    fn encode(&self, json: &str, body: &mut Vec<u8>) -> Result<(), String> {
        let message = encode::from_text(self, json).map_err(|misfit| misfit.to_string())?;
        message.encode(body).map_err(|error| error.to_string())
    }
}
