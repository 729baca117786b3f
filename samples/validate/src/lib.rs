//! Passes well-formed orders and tombstones on unchanged. The rest fail, and so become dead letters.

use ichido_sdk::{Emitter, Record, Result};
use serde::Deserialize;

ichido_sdk::export!(validate);

#[derive(Deserialize)]
struct Order {
    id: String,
    customer: String,
    amount_cents: i64,
}

fn validate(record: &Record, out: &mut Emitter) -> Result {
    if record.value.is_none() {
        out.emit(record.to_output());
        return Ok(());
    }
    let order: Order = record.json()?;
    if order.id.is_empty() || order.customer.is_empty() {
        return Err("an order needs an id and a customer".into());
    }
    if order.amount_cents <= 0 {
        return Err(format!("order {} has an amount of {}", order.id, order.amount_cents).into());
    }
    out.emit(record.to_output());
    Ok(())
}

#[test]
fn passes_good_orders_and_says_what_is_wrong_with_others() {
    use ichido_sdk::testing::{Harness, TestRecord};
    let mut harness = Harness::new(validate);
    let good = TestRecord::new(r#"{"id":"1","customer":"c","amount_cents":5,"note":""}"#);
    assert_eq!(harness.send(good.clone()), Ok(vec![good]));
    for (bad, reason) in [
        (
            r#"{"id":"1","customer":"c","amount_cents":0}"#,
            "amount of 0",
        ),
        (r#"{"id":"1","customer":"","amount_cents":5}"#, "a customer"),
        (r#"{"id":"1","amount_cents":5}"#, "missing field `customer`"),
    ] {
        assert!(
            harness
                .send(TestRecord::new(bad))
                .unwrap_err()
                .contains(reason)
        );
    }
}
