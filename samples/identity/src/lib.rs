//! Copies every record.

use ichido_sdk::{Emitter, Record, Result};

ichido_sdk::export!(identity);

fn identity(record: &Record, out: &mut Emitter) -> Result {
    out.emit(record.to_output());
    Ok(())
}

#[test]
fn copies_a_tombstone_with_its_key_and_headers() {
    use ichido_sdk::testing::{Harness, TestRecord};
    let input = TestRecord::default().with_key("k").with_header("h", "v");
    assert_eq!(Harness::new(identity).send(input.clone()), Ok(vec![input]));
}
