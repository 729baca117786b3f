//! Replaces the value of the JSON field `FIELD` with `"***"`, and leaves every other byte alone.

use ichido_sdk::{Emitter, Record, Result, config, json};

ichido_sdk::export!(mask, init = init);

fn init() -> Result {
    config::require("FIELD").map(drop)
}

fn mask(record: &Record, out: &mut Emitter) -> Result {
    let masked = match record.value {
        Some(_) => json::replace(record.text()?, config::require("FIELD")?, r#""***""#)?,
        None => None,
    };
    match &masked {
        Some(masked) => out.emit(record.to_output().with_value(masked)),
        None => out.emit(record.to_output()),
    };
    Ok(())
}

#[cfg(test)]
mod tests {
    use ichido_sdk::testing::{Harness, Outcome, TestRecord};

    fn mask(input: TestRecord) -> Outcome {
        let harness = Harness::new(super::mask);
        harness.with_config("FIELD", "email").send(input)
    }

    #[test]
    fn changes_only_that_field() {
        for (input, expected) in [
            (
                r#"{"n":12345678901234567890123, "email" : "a\"@b" ,"x":1.10e400}"#,
                r#"{"n":12345678901234567890123, "email" : "***" ,"x":1.10e400}"#,
            ),
            (
                r#"{"\u0065mail":{"a":[1]},"名":"前","email":null}"#,
                r#"{"\u0065mail":"***","名":"前","email":"***"}"#,
            ),
            (r#"{"to":{"email":1}}"#, r#"{"to":{"email":1}}"#),
        ] {
            assert_eq!(mask(TestRecord::new(input)).unwrap()[0].text(), expected);
        }
    }

    #[test]
    fn passes_tombstones() {
        assert_eq!(mask(TestRecord::default()), Ok(vec![TestRecord::default()]));
    }

    #[test]
    fn refuses_what_it_cannot_mask_without_quoting_it() {
        for input in ["", "a@b", r#""a@b""#, r#"{"email":"a@b""#, r#"{} "a@b""#] {
            assert!(!mask(TestRecord::new(input)).unwrap_err().contains("a@b"));
        }
    }
}
