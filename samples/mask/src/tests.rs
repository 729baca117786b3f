use ichido_sdk::testing::{Harness, Outcome, TestRecord};

fn mask(field: &str, missing: Option<&str>, input: TestRecord) -> Outcome {
    let harness = Harness::new(super::mask).with_init(super::init);
    let harness = harness.with_config("FIELD", field);
    match missing {
        Some(missing) => harness.with_config("MISSING", missing),
        None => harness,
    }
    .send(input)
}

fn masked(field: &str, missing: Option<&str>, input: &str) -> Result<String, String> {
    mask(field, missing, TestRecord::new(input)).map(|outputs| outputs[0].text().into())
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
        (
            r#"{"to":{"email":1},"email":2}"#,
            r#"{"to":{"email":1},"email":"***"}"#,
        ),
    ] {
        assert_eq!(masked("email", None, input).unwrap(), expected);
    }
}

#[test]
fn passes_tombstones() {
    let tombstone = TestRecord::default;
    assert_eq!(mask("email", None, tombstone()), Ok(vec![tombstone()]));
}

#[test]
fn refuses_what_it_cannot_mask_without_quoting_it() {
    let in_a_string = r#"{"schema":{},"payload":"{\"email\":\"a@b\"}"}"#;
    for input in [
        "",
        "a@b",
        r#""a@b""#,
        r#"{"email":"a@b""#,
        r#"{} "a@b""#,
        in_a_string,
    ] {
        for missing in [None, Some("pass")] {
            assert!(!masked("email", missing, input).unwrap_err().contains("a@b"));
        }
    }
}

#[test]
fn a_record_that_lacks_the_field_fails_unless_allowed() {
    for (field, input) in [
        ("emial", r#"{"email":"a@b"}"#),
        ("email", r#"{"to":{"email":"a@b"}}"#),
        ("email", r#"{"schema":{},"payload":{"mail":"a@b"}}"#),
        ("email", r#"{"schema":{},"payload":"a@b"}"#),
        ("to.email", r#"{"to":{"mail":"a@b"}}"#),
        ("to.email", r#"{"to":"a@b"}"#),
        ("to.email", r#"{"to":["a@b"]}"#),
        (
            "to.email",
            r#"{"to":[null,{"email":"c@d"},{"mail":"a@b"}]}"#,
        ),
        ("to.email", r#"{"to":{"mail":"a@b"},"to":null}"#),
        ("/to/1", r#"{"to":["a@b"]}"#),
    ] {
        let error = format!("the field {field} is missing; MISSING=pass allows that");
        assert_eq!(masked(field, None, input), Err(error), "{input}");
        let passed = masked(field, Some("pass"), input);
        assert_eq!(passed, Ok(input.replace("c@d", "***")));
    }
}

#[test]
fn a_null_or_an_empty_array_on_the_way_is_fine() {
    for (field, input) in [
        ("to.email", r#"{"to":null}"#),
        ("to.email", r#"{"to":[ ]}"#),
        ("to.email", r#"{"to":[null,[],{"email":"a@b"}]}"#),
        ("to.email", r#"{"to":"Aiko","to.email":"a@b"}"#),
        ("/to/0", r#"{"to":[]}"#),
        ("email", r#"{"schema":null,"payload":null}"#),
    ] {
        assert_eq!(masked(field, None, input), Ok(input.replace("a@b", "***")));
    }
}

#[test]
fn masks_inside_connects_envelope() {
    for (field, payload) in [
        ("email", r#"{"email":"a@b"}"#),
        ("/after/email", r#"{"after":{"email":"a@b"}}"#),
        ("payload.email", r#"{"email":"a@b"}"#),
        ("payload.email", r#"{"payload":{"email":"a@b"}}"#),
        (
            "payload.email",
            r#"{"email":"a@b","payload":{"email":"a@b"}}"#,
        ),
    ] {
        let input = format!(r#"{{"schema":{{"type":"struct"}},"payload":{payload}}}"#);
        for missing in [None, Some("pass")] {
            assert_eq!(
                masked(field, missing, &input),
                Ok(input.replace("a@b", "***"))
            );
        }
    }
}

#[test]
fn refuses_bad_settings_before_any_record() {
    for field in ["", "email\n", "email\r\n", " email", "email\u{a0}"] {
        let error = mask(field, Some("pass"), TestRecord::default()).unwrap_err();
        assert_eq!(error, "FIELD is empty, or has white space around it");
    }
    let error = mask("email", Some("true"), TestRecord::default()).unwrap_err();
    assert_eq!(error, "MISSING must be fail or pass");
}
