//! Avro. A schema is planned once, and a record then goes straight between its bytes and JSON
//! text, with no tree of values.

mod decode;
mod defaults;
mod encode;
mod logical;
mod parse;
mod plan;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use self::plan::Plan;
use crate::pipeline::{Codec, Message};

pub fn compile(text: &str, references: &BTreeMap<String, String>) -> Result<Vec<Message>, String> {
    let (name, plan) = parse::parse(text, references.values())?;
    Ok(vec![Message { name, indexes: Vec::new(), codec: Box::new(plan) }])
}

impl Codec for Plan {
    fn decode(&self, body: &[u8], json: &mut Vec<u8>) -> Result<(), String> {
        decode::to_json(self, body, json).map_err(|misfit| misfit.to_string())
    }

    fn encode(&self, json: &str, body: &mut Vec<u8>) -> Result<(), String> {
        encode::from_text(self, json, body).map_err(|misfit| misfit.to_string())
    }
}
