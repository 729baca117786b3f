//! Asks the schema registry three things for each record, and emits the errors that it gets.

use redpanda_transform_sdk::{BorrowedRecord, WriteError, on_record_written};
use redpanda_transform_sdk_sr::{Schema, SchemaId, SchemaRegistryClient};

fn main() {
    on_record_written(|_, writer| -> Result<(), WriteError> {
        let mut registry = SchemaRegistryClient::new();
        let schema = Schema::new_avro(r#""string""#.into(), Vec::new());
        let errors = [
            registry.lookup_schema_by_id(SchemaId(1)).err(),
            registry.lookup_latest_schema("orders").err(),
            registry.create_schema("orders", schema).err(),
        ];
        let reply = format!("{errors:?}");
        writer.write(BorrowedRecord::new(None, Some(reply.as_bytes())))
    });
}
