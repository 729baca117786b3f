//! Drops a schema's custom options. None changes the bytes, and Connect uses some without importing them.

use prost_reflect::prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorProto};

macro_rules! drop_custom {
    ($owners:expr) => {
        for options in $owners.into_iter().filter_map(|owner| owner.options.as_mut()) {
            options.uninterpreted_option.retain(|option| !option.name.iter().any(|part| part.is_extension));
        }
    };
}

fn of_enums(enums: &mut [EnumDescriptorProto]) {
    drop_custom!(&mut *enums);
    drop_custom!(enums.iter_mut().flat_map(|symbols| &mut symbols.value));
}

fn of_messages(messages: &mut [DescriptorProto]) {
    drop_custom!(&mut *messages);
    for message in messages {
        drop_custom!(message.field.iter_mut().chain(&mut message.extension));
        drop_custom!(&mut message.oneof_decl);
        drop_custom!(&mut message.extension_range);
        of_enums(&mut message.enum_type);
        of_messages(&mut message.nested_type);
    }
}

pub fn drop_custom_options(file: &mut FileDescriptorProto) {
    drop_custom!([&mut *file]);
    drop_custom!(&mut file.extension);
    file.service.clear();
    of_enums(&mut file.enum_type);
    of_messages(&mut file.message_type);
}
