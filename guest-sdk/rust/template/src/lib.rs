use ichido_sdk::{Emitter, Record, Result};

ichido_sdk::export!(transform);

/// Called once for each record. An error hands the record to the deployment's `on_error`.
fn transform(record: &Record, out: &mut Emitter) -> Result {
    if record.value.is_none() {
        // A null value is a tombstone, which deletes its key downstream.
        out.emit(record.to_output());
        return Ok(());
    }
    let shouted = record.text()?.to_uppercase();
    out.emit(record.to_output().with_value(&shouted));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::transform;
    use ichido_sdk::testing::{Harness, TestRecord};

    #[test]
    fn shouts_the_value_and_keeps_the_key() {
        let input = TestRecord::new("hello").with_key("greeting");
        let outputs = Harness::new(transform).send(input).unwrap();
        assert_eq!(outputs, [TestRecord::new("HELLO").with_key("greeting")]);
    }

    #[test]
    fn refuses_bytes_that_are_not_text() {
        let result = Harness::new(transform).send(TestRecord::new([0xff]));
        assert!(result.unwrap_err().contains("not UTF-8"));
    }
}
