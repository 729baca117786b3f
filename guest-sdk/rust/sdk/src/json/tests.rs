use super::*;
use serde_json::Value;

const OBJECTS: [&str; 5] = [
    r#"{}"#,
    r#" {"a" : -0.5e+10 ,"b":[1,[],{"a":{}},"x"] , "a":null }	"#,
    r#"{"b":"long enough to span several words, \"\\\/\b\f\n\r\t\u00e9 名前","a":true}"#,
    r#"{"\u0061":{"b":[false,0,1E2]},"":"","名":12}"#,
    "{\n\"a\"\r:\"\u{7f} !#[]\u{80}\"}",
];

/// Compares with serde_json, both in what is refused and in what is found.
fn agrees_with_serde(json: &str) -> bool {
    let valid = serde_json::from_str::<serde::de::IgnoredAny>(json).is_ok();
    let found = get(json, "a");
    assert_eq!(
        found.is_ok(),
        valid && json.trim_start().starts_with('{'),
        "{json:?}"
    );
    // A tree cannot hold all valid JSON, such as 1e999.
    if let (Ok(found), Ok(tree)) = (&found, serde_json::from_str::<Value>(json)) {
        let found = found.map(|found| serde_json::from_str::<Value>(found).unwrap());
        assert_eq!(found.as_ref(), tree.get("a"), "{json:?}");
    }
    found.is_ok()
}

#[test]
fn every_edit_of_one_character_is_judged_as_by_serde() {
    let characters = || (0..128u8).map(char::from).chain(['é', '名']);
    let mut refused = 0;
    for object in OBJECTS {
        assert!(agrees_with_serde(object));
        for (at, old) in object.char_indices() {
            let (head, tail) = (&object[..at], &object[at + old.len_utf8()..]);
            let changed = characters().map(|new| format!("{head}{new}{tail}"));
            let added = characters().map(|new| format!("{head}{new}{old}{tail}"));
            let shortened = [head.to_owned(), format!("{head}{tail}")];
            let edits = changed.chain(added).chain(shortened);
            refused += edits.filter(|edit| !agrees_with_serde(edit)).count();
        }
    }
    assert!(refused > 10_000);
}

#[test]
fn replaces_every_field_of_the_name_and_no_other() {
    let replaced = replace(r#"{"a":1, "b":{"a":2}, "\u0061" : [3] }"#, "a", "0");
    assert_eq!(
        replaced.unwrap().unwrap(),
        r#"{"a":0, "b":{"a":2}, "\u0061" : 0 }"#
    );
    assert_eq!(replace(r#"{"b":1}"#, "a", "0").unwrap(), None);
}

#[test]
fn errors_name_the_cause() {
    let nested = |depth| format!(r#"{{"a":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    assert!(get(&nested(128), "a").is_ok());
    for (json, cause) in [
        (&*nested(129), "nested too deeply"),
        ("[1]", "not a JSON object"),
        (r#"{"a":01}"#, "not JSON: invalid number at line 1 column 7"),
        ("{}", "the field a is missing"),
    ] {
        let error = require(json, "a").unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
