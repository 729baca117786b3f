//! Turns a schema and its references into descriptors. It reads no file.

use std::collections::BTreeMap;

use base64::Engine;
use prost_reflect::FileDescriptor;
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::well_known::built_in;

const MAIN: &str = "(schema)";
/// The parser recurses, and a deeper text would overflow its stack.
const MAX_NESTING: usize = 100;

struct Sources(BTreeMap<String, String>);

/// Brackets in comments and strings count too, so those that close may only cancel what is open.
fn nesting(text: &str) -> usize {
    let step = |depth: &mut usize, byte| {
        *depth = if byte == b'}' { depth.saturating_sub(1) } else { *depth + usize::from(byte == b'{') };
        Some(*depth)
    };
    text.bytes().scan(0, step).max().unwrap_or(0)
}

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        // These first: a registered copy of one would clash with the library's.
        let Some(text) =
            self.0.get(name).cloned().filter(|_| !name.starts_with("google/protobuf/")).or_else(|| built_in(name))
        else {
            return GoogleFileResolver::new().open_file(name);
        };
        if let Ok(descriptor) = base64::prelude::BASE64_STANDARD.decode(text.trim()) {
            let file = FileDescriptorProto::decode(&descriptor[..]).map_err(protox::Error::new)?;
            return Ok(File::from_file_descriptor_proto(FileDescriptorProto { name: Some(name.into()), ..file }));
        }
        if nesting(&text) > MAX_NESTING {
            return Err(protox::Error::new(format!("it is nested over {MAX_NESTING} deep")));
        }
        File::from_source(name, &text)
    }
}

pub fn compile(text: &str, mut references: BTreeMap<String, String>) -> Result<FileDescriptor, String> {
    references.insert(MAIN.into(), text.into());
    let mut compiler = protox::Compiler::with_file_resolver(Sources(references));
    // Only this form has the line and column.
    compiler.open_file(MAIN).map_err(|error| format!("{error:?}"))?;
    compiler.descriptor_pool().get_file_by_name(MAIN).ok_or_else(|| "it compiled to nothing".into())
}
