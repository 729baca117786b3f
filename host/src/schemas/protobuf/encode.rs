//! JSON text to a Protobuf message.

use std::collections::BTreeMap;

use prost_reflect::{Cardinality, DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, Value};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::well_known::{has_own_form, takes_null};
use crate::schemas::misfit::{
    MAX_JSON_BYTES, MAX_VALUES, Result, check_depth, expected, from_json, misfit, parse_base64, parse_boolean,
    parse_float, parse_integer, scalar_text, too_large, too_many,
};

/// Values stay text until their field is known, so that a number keeps all its digits.
type Members<'a> = BTreeMap<String, &'a RawValue>;

struct Reader {
    values_left: usize,
}

pub fn from_text(descriptor: &MessageDescriptor, json: &str) -> Result<DynamicMessage> {
    if json.len() > MAX_JSON_BYTES {
        return Err(too_large());
    }
    Reader { values_left: MAX_VALUES }.message(descriptor, parse::<&RawValue>(json)?.get(), 0)
}

fn parse<'a, T: Deserialize<'a>>(raw: &'a str) -> Result<T> {
    serde_json::from_str(raw).map_err(from_json)
}

impl Reader {
    fn message(&mut self, descriptor: &MessageDescriptor, raw: &str, depth: usize) -> Result<DynamicMessage> {
        if has_own_form(descriptor) {
            return DynamicMessage::deserialize(descriptor.clone(), &mut serde_json::Deserializer::from_str(raw))
                .map_err(from_json);
        }
        let mut message = DynamicMessage::new(descriptor.clone());
        for (name, raw) in parse::<Members>(raw)? {
            self.set(&mut message, descriptor, &name, raw.get(), depth + 1).map_err(|misfit| misfit.within(name))?;
        }
        match descriptor
            .fields()
            .find(|field| field.cardinality() == Cardinality::Required && !message.has_field(field))
        {
            Some(field) => Err(misfit("the field is required").within(field.name())),
            None => Ok(message),
        }
    }

    fn set(
        &mut self,
        message: &mut DynamicMessage,
        descriptor: &MessageDescriptor,
        name: &str,
        raw: &str,
        depth: usize,
    ) -> Result<()> {
        let field = descriptor.get_field_by_name(name).ok_or_else(|| misfit("the schema has no such field"))?;
        if raw == "null" && !takes_null(&field) {
            return Ok(());
        }
        // Setting it would clear the other, unseen.
        if let Some(rival) =
            field.containing_oneof().and_then(|oneof| oneof.fields().find(|rival| message.has_field(rival)))
        {
            return Err(misfit(format!("{} is set too, and they are in one oneof", rival.name())));
        }
        let value = self.field(&field, raw, depth)?;
        message.try_set_field(&field, value).map_err(misfit)
    }

    fn field(&mut self, field: &FieldDescriptor, raw: &str, depth: usize) -> Result<Value> {
        match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let (keys, values) = (entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind());
                let mut entry = |name: &str, raw: &RawValue| {
                    let key =
                        if keys == Kind::String { Value::String(name.into()) } else { self.value(&keys, name, depth)? };
                    let key = key.into_map_key().ok_or_else(|| misfit("this cannot be a map's key"))?;
                    Ok((key, self.value(&values, raw.get(), depth + 1)?))
                };
                let entries = parse::<Members>(raw)?.into_iter().map(|(name, raw)| {
                    entry(&name, raw).map_err(|misfit: Box<crate::schemas::misfit::Misfit>| misfit.within(name))
                });
                entries.collect::<Result<_>>().map(Value::Map)
            }
            kind if field.is_list() => {
                let items = parse::<Vec<&RawValue>>(raw)?.into_iter().enumerate();
                let item = |(index, raw): (usize, &RawValue)| {
                    self.value(&kind, raw.get(), depth + 1).map_err(|misfit| misfit.within(index))
                };
                items.map(item).collect::<Result<_>>().map(Value::List)
            }
            kind => self.value(&kind, raw, depth),
        }
    }

    fn value(&mut self, kind: &Kind, raw: &str, depth: usize) -> Result<Value> {
        check_depth(depth)?;
        self.values_left = self.values_left.checked_sub(1).ok_or_else(too_many)?;
        Ok(match kind {
            Kind::Double => Value::F64(parse_float(raw)?),
            Kind::Float => Value::F32(parse_float(raw)?),
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Value::I32(parse_integer(raw, "a 32-bit integer")?),
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Value::I64(parse_integer(raw, "a 64-bit integer")?),
            Kind::Uint32 | Kind::Fixed32 => Value::U32(parse_integer(raw, "an unsigned 32-bit integer")?),
            Kind::Uint64 | Kind::Fixed64 => Value::U64(parse_integer(raw, "an unsigned 64-bit integer")?),
            Kind::Bool => Value::Bool(parse_boolean(raw)?),
            Kind::String => Value::String(parse(raw)?),
            Kind::Bytes => Value::Bytes(parse_base64(raw)?.into()),
            Kind::Message(descriptor) => Value::Message(self.message(descriptor, raw, depth)?),
            Kind::Enum(symbols) => {
                let number = symbols.get_value_by_name(&scalar_text(raw)).map(|symbol| symbol.number());
                Value::EnumNumber(
                    number.or(raw.parse().ok()).ok_or_else(|| expected("one of the enum's symbols", raw))?,
                )
            }
        })
    }
}
