//! Looks the JSON field `FIELD` up in the table `TABLE`, whose rows are JSON, and stores the row as
//! the field `INTO`. With `TAKE`, only that field of the row is stored. With `REKEY=true`, what is
//! stored also becomes the key. A transform that aggregates by it needs only `key_by`.

use ichido_sdk::{Emitter, Record, Result, config, json, tables};
use serde_json::value::RawValue;

ichido_sdk::export!(enrich, init = init);

struct Settings {
    table: &'static str,
    field: &'static str,
    into: &'static str,
    take: Option<&'static str>,
    rekeys: bool,
}

fn settings() -> Result<&'static Settings> {
    config::cached(|| {
        Ok(Settings {
            table: config::require("TABLE")?,
            field: config::require("FIELD")?,
            into: config::require("INTO")?,
            take: config::get("TAKE"),
            rekeys: config::parse("REKEY")? == Some(true),
        })
    })
}

fn init() -> Result {
    settings().map(drop)
}

fn enrich(record: &Record, out: &mut Emitter) -> Result {
    let settings = settings()?;
    if record.value.is_none() {
        // Among the new keys, its old one would delete some other row.
        if !settings.rekeys {
            out.emit(record.to_output());
        }
        return Ok(());
    }
    let (object, table) = (record.text()?, settings.table);
    let id = json::text(json::require(object, settings.field)?);
    let row = tables::get(table, &*id).ok_or_else(|| format!("{table} has no row {id}"))?;
    let found = choose(&row, settings.take);
    let found = found.map_err(|why| format!("in row {id} of {table}: {why}"))?;

    let enriched = json::set(object, settings.into, found)?;
    let output = record.to_output().with_value(&enriched);
    match settings.rekeys {
        true => out.emit(output.with_key(&*json::text(found))),
        false => out.emit(output),
    };
    Ok(())
}

fn choose<'a>(row: &'a [u8], field: Option<&str>) -> Result<&'a str> {
    match field {
        Some(field) => json::require(std::str::from_utf8(row)?, field),
        None => Ok(serde_json::from_slice::<&RawValue>(row)?.get()),
    }
}

#[cfg(test)]
mod tests {
    use ichido_sdk::testing::{Harness, TestRecord};

    fn harness() -> Harness {
        Harness::new(super::enrich)
            .with_init(super::init)
            .with_table("customers", [("7", r#"{"country":"JP"}"#), ("8", "oops")])
            .with_config("TABLE", "customers")
            .with_config("FIELD", "customer")
    }

    #[test]
    fn stores_the_whole_row_over_an_existing_field() {
        let mut harness = harness().with_config("INTO", "customer");
        let outputs = harness.send(TestRecord::new(r#"{"customer":7}"#)).unwrap();
        assert_eq!(outputs[0].text(), r#"{"customer":{"country":"JP"}}"#);
    }

    #[test]
    fn adds_one_field_and_keys_by_it() {
        let mut harness = harness()
            .with_config("INTO", "country")
            .with_config("TAKE", "country")
            .with_config("REKEY", "true");
        let expected = TestRecord::new(r#"{"customer":"7","country":"JP"}"#).with_key("JP");
        let outputs = harness.send(TestRecord::new(r#"{"customer":"7"}"#));
        assert_eq!(outputs, Ok(vec![expected]));
    }

    #[test]
    fn stores_at_a_nested_path() {
        let mut harness = harness()
            .with_config("FIELD", "after.customer")
            .with_config("INTO", "/after/row");
        let outputs = harness.send(TestRecord::new(r#"{"after":{"customer":7},"op":"c"}"#));
        let expected = r#"{"after":{"customer":7,"row":{"country":"JP"}},"op":"c"}"#;
        assert_eq!(outputs.unwrap()[0].text(), expected);
    }

    #[test]
    fn names_a_missing_or_broken_row() {
        let mut harness = harness().with_config("INTO", "row");
        let mut error = |input| harness.send(TestRecord::new(input)).unwrap_err();
        assert_eq!(error(r#"{"customer":9}"#), "customers has no row 9");
        assert!(error(r#"{"customer":8}"#).starts_with("in row 8 of customers"));
    }
}
