//! Looks over a message's bytes before they become a tree, which takes some fifty bytes for each
//! value. It also finds fields that the schema lacks: JSON would drop them unseen.

use prost_reflect::prost::encoding::{WireType, decode_key, decode_varint};
use prost_reflect::{Kind, MessageDescriptor};

use super::field::Field;
use crate::schemas::misfit::{MAX_VALUES, Result, check_depth, misfit, too_many};

/// A message as it was written, and as a reader has it.
type Messages<'a> = (&'a MessageDescriptor, Option<&'a MessageDescriptor>);

pub fn check(message: &MessageDescriptor, reader: Option<&MessageDescriptor>, mut body: &[u8]) -> Result<()> {
    walk((message, reader), &mut body, 0, &mut { MAX_VALUES })
}

/// Whether each value of one field means the same in the other. Most other pairs decode too, to another value.
fn keeps_values(written: &Field, read: &Field) -> bool {
    let keeps_kind = match (written.kind(), read.kind()) {
        (Kind::Message(written), Kind::Message(read)) => written.is_map_entry() || written.name() == read.name(),
        (Kind::Enum(_) | Kind::Int32, Kind::Enum(_) | Kind::Int32 | Kind::Int64)
        | (Kind::Uint32, Kind::Uint64 | Kind::Int64)
        | (Kind::Sint32, Kind::Sint64)
        | (Kind::String | Kind::Bytes, Kind::String | Kind::Bytes) => true,
        (written, read) => written == read,
    };
    keeps_kind && (!written.is_list() || read.is_list()) && written.is_map() == read.is_map()
}

fn packed_count(kind: &Kind, bytes: &[u8]) -> usize {
    match kind {
        Kind::String | Kind::Bytes | Kind::Message(_) => 0,
        Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => bytes.len() / 8,
        Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => bytes.len() / 4,
        _ => bytes.iter().filter(|&&byte| byte < 0x80).count(),
    }
}

fn walk((message, reader): Messages, rest: &mut &[u8], depth: usize, values_left: &mut usize) -> Result<()> {
    check_depth(depth)?;
    while !rest.is_empty() {
        let (number, wire_type) = decode_key(rest).map_err(|_| misfit("a field's tag is cut or malformed"))?;
        if wire_type == WireType::EndGroup {
            break;
        }
        let unknown = || misfit(format!("it has a field numbered {number}, which {} lacks", message.full_name()));
        let field = Field::numbered(message, number).ok_or_else(unknown)?;
        let read = reader.and_then(|reader| Field::numbered(reader, number));
        let mut value = || {
            if read.as_ref().is_some_and(|read| !keeps_values(&field, read)) {
                return Err(misfit("the reader's field of that number has another type"));
            }
            let (cut, kind, read_kind) =
                (|| misfit("the bytes end early"), field.kind(), read.as_ref().map(Field::kind));
            let reader = read_kind.as_ref().and_then(Kind::as_message);
            let size = match (wire_type, &kind) {
                (WireType::StartGroup, Kind::Message(group)) => {
                    walk((group, reader), rest, depth + 1, values_left).map(|()| 0)?
                }
                (WireType::ThirtyTwoBit, _) => 4,
                (WireType::SixtyFourBit, _) => 8,
                (WireType::LengthDelimited, _) => decode_varint(rest).map_err(|_| cut())? as usize,
                _ => decode_varint(rest).map(|_| 0).map_err(|_| cut())?,
            };
            let mut bytes = rest.split_off(..size).ok_or_else(cut)?;
            *values_left = values_left.checked_sub(packed_count(&kind, bytes).max(1)).ok_or_else(too_many)?;
            kind.as_message().map_or(Ok(()), |inner| walk((inner, reader), &mut bytes, depth + 1, values_left))
        };
        value().map_err(|misfit| misfit.within(field.name()))?;
    }
    Ok(())
}
