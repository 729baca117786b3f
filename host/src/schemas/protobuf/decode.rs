//! A Protobuf message to JSON text.

use prost_reflect::{DynamicMessage, Kind, MapKey, ReflectMessage, SerializeOptions, Value};

use super::well_known::{has_own_form, takes_null, wrapped_field};
use crate::schemas::misfit::{
    MAX_JSON_BYTES, Result, check_depth, from_json, misfit, put_base64, put_float, put_json, too_large,
};

struct Writer<'a> {
    json: &'a mut Vec<u8>,
    limit: usize,
}

pub fn to_json(message: &DynamicMessage, json: &mut Vec<u8>) -> Result<()> {
    Writer { limit: json.len() + MAX_JSON_BYTES, json }.message(message, 0)
}

fn key_text(key: &MapKey) -> String {
    match key {
        MapKey::Bool(key) => key.to_string(),
        MapKey::I32(key) => key.to_string(),
        MapKey::I64(key) => key.to_string(),
        MapKey::U32(key) => key.to_string(),
        MapKey::U64(key) => key.to_string(),
        MapKey::String(key) => key.clone(),
    }
}

impl Writer<'_> {
    fn separate(&mut self) {
        if !matches!(self.json.last(), Some(b'{' | b'[')) {
            self.json.push(b',');
        }
    }

    fn member(&mut self, name: &str, value: Option<&Value>, kind: &Kind, depth: usize) -> Result<()> {
        self.separate();
        put_json(self.json, name);
        self.json.push(b':');
        let Some(value) = value else {
            self.json.extend(b"null");
            return Ok(());
        };
        self.value(value, kind, depth + 1).map_err(|misfit| misfit.within(name))
    }

    fn message(&mut self, message: &DynamicMessage, depth: usize) -> Result<()> {
        let descriptor = message.descriptor();
        if descriptor.full_name() == "google.protobuf.Duration"
            && let (Some(seconds), Some(nanos)) = (message.get_field_by_number(1), message.get_field_by_number(2))
            && seconds.as_i64().unwrap_or(0).signum() * i64::from(nanos.as_i32().unwrap_or(0)) < 0
        {
            return Err(misfit("a Duration's seconds and nanos have different signs"));
        }
        if has_own_form(&descriptor) {
            let options = SerializeOptions::new().stringify_64_bit_integers(false);
            return message
                .serialize_with_options(&mut serde_json::Serializer::new(&mut *self.json), &options)
                .map_err(from_json);
        }
        if let Some(field) = wrapped_field(&descriptor) {
            return self.value(&message.get_field(&field), &field.kind(), depth);
        }
        self.json.push(b'{');
        for field in descriptor.fields() {
            let is_absent = field.supports_presence() && !message.has_field(&field);
            if !(is_absent && takes_null(&field)) {
                let value = (!is_absent).then(|| message.get_field(&field));
                self.member(field.name(), value.as_deref(), &field.kind(), depth)?;
            }
        }
        for (extension, value) in message.extensions() {
            self.member(extension.json_name(), Some(value), &extension.kind(), depth)?;
        }
        self.json.push(b'}');
        Ok(())
    }

    fn value(&mut self, value: &Value, kind: &Kind, depth: usize) -> Result<()> {
        check_depth(depth)?;
        match value {
            Value::Bool(value) => put_json(self.json, value),
            Value::I32(value) => put_json(self.json, value),
            Value::I64(value) => put_json(self.json, value),
            Value::U32(value) => put_json(self.json, value),
            Value::U64(value) => put_json(self.json, value),
            Value::F32(value) => put_float(self.json, *value),
            Value::F64(value) => put_float(self.json, *value),
            Value::String(value) => put_json(self.json, value),
            Value::Bytes(value) => put_base64(self.json, value),
            Value::EnumNumber(number) => match kind.as_enum().and_then(|symbols| symbols.get_value(*number)) {
                Some(symbol) => put_json(self.json, symbol.name()),
                None => put_json(self.json, number),
            },
            Value::Message(message) => self.message(message, depth)?,
            Value::List(items) => {
                self.json.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    self.separate();
                    self.value(item, kind, depth + 1).map_err(|misfit| misfit.within(index))?;
                }
                self.json.push(b']');
            }
            Value::Map(entries) => {
                let kind = kind.as_message().map_or(kind.clone(), |entry| entry.map_entry_value_field().kind());
                // So that a replay gives the same text.
                let mut entries: Vec<_> = entries.iter().collect();
                entries.sort_by_key(|(key, _)| *key);
                self.json.push(b'{');
                entries
                    .into_iter()
                    .try_for_each(|(key, value)| self.member(&key_text(key), Some(value), &kind, depth))?;
                self.json.push(b'}');
            }
        }
        if self.json.len() > self.limit { Err(too_large()) } else { Ok(()) }
    }
}
