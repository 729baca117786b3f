//! JSON text to a Protobuf message's bytes. They are written here: `prost-reflect` takes -0.0 for a default and leaves it out.

use std::collections::BTreeMap;

use prost_reflect::prost::Message as _;
use prost_reflect::prost::encoding::{WireType, encode_key, encode_varint};
use prost_reflect::{Cardinality, DynamicMessage, Kind, MessageDescriptor};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::field::Field;
use super::well_known::{has_own_form, takes_null, wrapped_field};
use crate::model::varint;
use crate::schemas::misfit::{
    MAX_JSON_BYTES, MAX_VALUES, Result, check_depth, expected, from_json, misfit, parse_base64, parse_boolean,
    parse_float, parse_integer, scalar_text, too_large, too_many,
};

/// Values stay text until their field is known, so that a number keeps all its digits.
type Members<'a> = BTreeMap<String, &'a RawValue>;

struct Encoder<'a> {
    body: &'a mut Vec<u8>,
    values_left: usize,
}

pub fn from_text(descriptor: &MessageDescriptor, json: &str, body: &mut Vec<u8>) -> Result<()> {
    if json.len() > MAX_JSON_BYTES {
        return Err(too_large());
    }
    Encoder { body, values_left: MAX_VALUES }.message(descriptor, parse::<&RawValue>(json)?.get(), 0)
}

fn parse<'a, T: Deserialize<'a>>(raw: &'a str) -> Result<T> {
    serde_json::from_str(raw).map_err(from_json)
}

/// The fields that have a value, by number, each with its name and its JSON.
fn given_fields<'a>(descriptor: &MessageDescriptor, raw: &'a str) -> Result<BTreeMap<u32, (Field, String, &'a str)>> {
    let mut given = BTreeMap::new();
    for (name, raw) in parse::<Members>(raw)? {
        let field =
            Field::named(descriptor, &name).ok_or_else(|| misfit("the schema has no such field").within(&name))?;
        let own = if let Field::Own(own) = &field { Some(own) } else { None };
        if raw.get() == "null" && !own.is_some_and(takes_null) {
            continue;
        }
        // A reader would keep only one of them.
        let oneof = own.and_then(|own| own.containing_oneof());
        if let Some(rival) = oneof.and_then(|oneof| oneof.fields().find(|rival| given.contains_key(&rival.number()))) {
            return Err(misfit(format!("{} is set too, and they are in one oneof", rival.name())).within(name));
        }
        given.insert(field.number(), (field, name, raw.get()));
    }
    let mut required = descriptor.fields().filter(|field| field.cardinality() == Cardinality::Required);
    match required.find(|field| !given.contains_key(&field.number())) {
        Some(field) => Err(misfit("the field is required").within(field.name())),
        None => Ok(given),
    }
}

impl Encoder<'_> {
    fn message(&mut self, descriptor: &MessageDescriptor, raw: &str, depth: usize) -> Result<()> {
        if has_own_form(descriptor) {
            let message = DynamicMessage::deserialize(descriptor.clone(), &mut serde_json::Deserializer::from_str(raw));
            return message.map_err(from_json)?.encode(self.body).map_err(misfit);
        }
        if let Some(field) = wrapped_field(descriptor) {
            return self.field(&Field::Own(field), raw, depth);
        }
        given_fields(descriptor, raw)?
            .into_values()
            .try_for_each(|(field, name, raw)| self.field(&field, raw, depth + 1).map_err(|misfit| misfit.within(name)))
    }

    /// Puts the length before what `write` writes.
    fn sized(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let start = self.body.len();
        write(self)?;
        let end = self.body.len();
        encode_varint((end - start) as u64, self.body);
        let width = self.body.len() - end;
        self.body[start..].rotate_right(width);
        Ok(())
    }

    fn field(&mut self, field: &Field, raw: &str, depth: usize) -> Result<()> {
        match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let [keys, values] = [entry.map_entry_key_field(), entry.map_entry_value_field()].map(Field::Own);
                parse::<Members>(raw)?.into_iter().try_for_each(|(name, raw)| {
                    let quoted = (keys.kind() == Kind::String).then(|| serde_json::Value::from(&*name).to_string());
                    encode_key(field.number(), WireType::LengthDelimited, self.body);
                    self.sized(|encoder| {
                        encoder.tagged(&keys, quoted.as_ref().unwrap_or(&name), depth)?;
                        encoder.tagged(&values, raw.get(), depth + 1).map(drop)
                    })
                    .map_err(|misfit| misfit.within(name))
                })
            }
            kind if field.is_list() => {
                let items = parse::<Vec<&RawValue>>(raw)?;
                let is_packed = field.is_packed() && !items.is_empty();
                let write = |encoder: &mut Self| {
                    items.iter().enumerate().try_for_each(|(index, raw)| {
                        match is_packed {
                            true => encoder.value(&kind, raw.get(), depth + 1),
                            false => encoder.tagged(field, raw.get(), depth + 1).map(drop),
                        }
                        .map_err(|misfit| misfit.within(index))
                    })
                };
                if !is_packed {
                    return write(self);
                }
                encode_key(field.number(), WireType::LengthDelimited, self.body);
                self.sized(write)
            }
            _ => {
                let (start, value_start) = (self.body.len(), self.tagged(field, raw, depth)?);
                if !field.supports_presence() && self.body[value_start..].iter().all(|&byte| byte == 0) {
                    self.body.truncate(start);
                }
                Ok(())
            }
        }
    }

    /// One value after its field's tag. Returns where the value starts.
    fn tagged(&mut self, field: &Field, raw: &str, depth: usize) -> Result<usize> {
        let kind = field.kind();
        encode_key(field.number(), if field.is_group() { WireType::StartGroup } else { kind.wire_type() }, self.body);
        let start = self.body.len();
        match kind.as_message().filter(|_| field.is_group()) {
            None => self.value(&kind, raw, depth)?,
            Some(group) => {
                check_depth(depth)?;
                self.message(group, raw, depth)?;
                encode_key(field.number(), WireType::EndGroup, self.body);
            }
        }
        Ok(start)
    }

    fn value(&mut self, kind: &Kind, raw: &str, depth: usize) -> Result<()> {
        check_depth(depth)?;
        self.values_left = self.values_left.checked_sub(1).ok_or_else(too_many)?;
        let (int32, int64) =
            (|| parse_integer::<i32>(raw, "a 32-bit integer"), || parse_integer::<i64>(raw, "a 64-bit integer"));
        let uint32 = || parse_integer::<u32>(raw, "an unsigned 32-bit integer");
        let uint64 = || parse_integer::<u64>(raw, "an unsigned 64-bit integer");
        let body = &mut *self.body;
        match kind {
            Kind::Double => body.extend(parse_float::<f64>(raw)?.to_le_bytes()),
            Kind::Float => body.extend(parse_float::<f32>(raw)?.to_le_bytes()),
            Kind::Int32 => encode_varint(i64::from(int32()?) as u64, body),
            Kind::Int64 => encode_varint(int64()? as u64, body),
            Kind::Uint32 => encode_varint(uint32()?.into(), body),
            Kind::Uint64 => encode_varint(uint64()?, body),
            Kind::Sint32 => varint::put(body, int32()?.into()),
            Kind::Sint64 => varint::put(body, int64()?),
            Kind::Sfixed32 => body.extend(int32()?.to_le_bytes()),
            Kind::Sfixed64 => body.extend(int64()?.to_le_bytes()),
            Kind::Fixed32 => body.extend(uint32()?.to_le_bytes()),
            Kind::Fixed64 => body.extend(uint64()?.to_le_bytes()),
            Kind::Bool => body.push(parse_boolean(raw)?.into()),
            Kind::String | Kind::Bytes => {
                let bytes = if *kind == Kind::String { parse::<String>(raw)?.into_bytes() } else { parse_base64(raw)? };
                encode_varint(bytes.len() as u64, body);
                body.extend(bytes);
            }
            Kind::Message(descriptor) => self.sized(|encoder| encoder.message(descriptor, raw, depth))?,
            Kind::Enum(symbols) => {
                let number = symbols.get_value_by_name(&scalar_text(raw)).map(|symbol| symbol.number());
                let number = number.or(raw.parse().ok()).ok_or_else(|| expected("one of the enum's symbols", raw))?;
                encode_varint(i64::from(number) as u64, body);
            }
        }
        Ok(())
    }
}
