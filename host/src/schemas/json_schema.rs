//! JSON Schema. The bytes are JSON already, so only outputs need its checks.

use std::collections::BTreeMap;

use jsonschema::{Retrieve, Uri, Validator};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::misfit::{MAX_JSON_BYTES, from_json, too_large};
use crate::pipeline::{Codec, Message};
use crate::text::clip;

const BASE: &str = "registry:///";

/// A `$ref` is only ever one of the schema's references in the registry: never a URL or a file.
struct References(BTreeMap<String, String>);

impl Retrieve for References {
    fn retrieve(&self, uri: &Uri<String>) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        let uri = uri.as_str();
        let is_named = |name: &&String| uri == *name || uri.ends_with(&format!("/{}", name.trim_start_matches("./")));
        let name = self.0.keys().filter(is_named).max_by_key(|name| name.len());
        Ok(serde_json::from_str(&self.0[name.ok_or("it is not one of the schema's references")?])?)
    }
}

pub fn compile(text: &str, references: BTreeMap<String, String>) -> Result<Vec<Message>, String> {
    let schema: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let options = jsonschema::options().with_base_uri(BASE).with_retriever(References(references));
    let validator = options.build(&schema).map_err(|error| error.to_string())?;
    let name = schema["title"].as_str().unwrap_or_default().to_owned();
    Ok(vec![Message { name, indexes: Vec::new(), codec: Box::new(JsonCodec(validator)) }])
}

struct JsonCodec(Validator);

impl Codec for JsonCodec {
    fn decode(&self, body: &[u8], json: &mut Vec<u8>) -> Result<(), String> {
        serde_json::from_slice::<IgnoredAny>(body).map_err(|error| from_json(error).to_string())?;
        json.extend_from_slice(body);
        Ok(())
    }

    fn encode(&self, json: &str, body: &mut Vec<u8>) -> Result<(), String> {
        if json.len() > MAX_JSON_BYTES {
            return Err(too_large().to_string());
        }
        let value = serde_json::from_str(json).map_err(|error| from_json(error).to_string())?;
        self.0.validate(&value).map_err(|error| match error.instance_path().as_str() {
            "" => clip(&error.masked().to_string(), 500),
            pointer => format!("at {}, {}", clip(pointer, 300), clip(&error.masked().to_string(), 500)),
        })?;
        // The guest's own text, so that no number is rounded.
        body.extend_from_slice(json.as_bytes());
        Ok(())
    }
}
