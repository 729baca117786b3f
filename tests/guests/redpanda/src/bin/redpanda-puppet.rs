//! A transform as a Redpanda user would write it, which does what each value says.

use redpanda_transform_sdk::{
    BorrowedRecord, RecordWriter, WriteEvent, WriteOptions, on_record_written,
};
use std::error::Error;
use std::time::{SystemTime, UNIX_EPOCH};

fn main() {
    assert!(
        std::env::var("REFUSE_TO_START").is_err(),
        "told not to start"
    );
    on_record_written(transform);
}

fn transform(event: WriteEvent, writer: &mut RecordWriter) -> Result<(), Box<dyn Error>> {
    let record = event.record;
    let value = String::from_utf8_lossy(record.value().unwrap_or_default());
    let reply = match value.split_once(' ').unwrap_or((&value, "")) {
        ("drop", _) => return Ok(()),
        ("twice", _) => {
            writer.write(&record)?;
            "again".into()
        }
        ("env", name) => std::env::var(name).unwrap_or_else(|_| "unset".into()),
        ("time", _) => (record.timestamp().duration_since(UNIX_EPOCH)?.as_millis()).to_string(),
        ("clock", _) => (SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis()).to_string(),
        ("to", topic) => {
            return Ok(writer.write_with_options(&record, WriteOptions::to_topic(topic))?);
        }
        ("fail", why) => {
            writer.write(&record)?;
            return Err(why.into());
        }
        ("panic", why) => {
            writer.write(&record)?;
            panic!("{why}");
        }
        ("exit", _) => std::process::exit(0),
        ("spin", _) => loop {
            std::hint::spin_loop();
        },
        _ => return Ok(writer.write(&record)?),
    };
    Ok(writer.write(BorrowedRecord::new(record.key(), Some(reply.as_bytes())))?)
}
