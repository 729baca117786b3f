//! A message's own fields and its extensions, alike.

use prost_reflect::{ExtensionDescriptor, FieldDescriptor, Kind, MessageDescriptor};

pub enum Field {
    Own(FieldDescriptor),
    Extension(ExtensionDescriptor),
}

macro_rules! of_either {
    ($($method:ident: $type:ty),*) => {$(
        pub fn $method(&self) -> $type {
            match self {
                Self::Own(field) => field.$method(),
                Self::Extension(field) => field.$method(),
            }
        }
    )*};
}

impl Field {
    pub fn numbered(message: &MessageDescriptor, number: u32) -> Option<Self> {
        message.get_field(number).map(Self::Own).or_else(|| message.get_extension(number).map(Self::Extension))
    }

    /// An extension's name is its full one, in square brackets.
    pub fn named(message: &MessageDescriptor, name: &str) -> Option<Self> {
        let extension = || message.get_extension_by_json_name(name).map(Self::Extension);
        message.get_field_by_name(name).map(Self::Own).or_else(extension)
    }

    of_either!(name: &str, number: u32, kind: Kind, is_list: bool, is_map: bool, is_packed: bool, is_group: bool, supports_presence: bool);
}
