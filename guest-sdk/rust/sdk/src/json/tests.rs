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

#[test]
fn a_path_is_dotted_or_a_pointer() {
    let object = r#" {"a":{"b":1,"c":[2,{"d":3}],"e.f":4,"/g":5,"~":6,"":7},"h":{"i":0},"h":{},
        "j.k":8,"j":{"k":0},"/l":9,"名":{"\u524d":10},"m":"{}","ab":0,"0":11}"#;
    for (paths, expected) in [
        (&["a.b", "/a/b"][..], Some("1")),
        (&["a.c.0", "/a/c/0"], Some("2")),
        (&["a.c.1.d", "/a/c/1/d"], Some("3")),
        (&["a.e.f", "/a/e.f"], Some("4")),
        (&["a./g", "/a/~1g"], Some("5")),
        (&["a.~", "/a/~0"], Some("6")),
        (&["a.", "/a/"], Some("7")),
        (&["j.k", "/j.k"], Some("8")),
        (&["/l", "/~1l"], Some("9")),
        (&["名.前", "/名/前"], Some("10")),
        (&["0", "/0"], Some("11")),
        (&["h.i", "a.b.c", "a.c.2", "a.c.d", "m.x", "b", ""], None),
        (&["/a.b", "/a/e/f", "/a/g", "/a//g", "a/b", "a.c.0x"], None),
    ] {
        for path in paths {
            assert_eq!(get(object, path).unwrap(), expected, "{path}");
        }
    }
}

#[test]
fn replaces_every_value_that_a_path_can_mean() {
    // Each 1 must be replaced, and no 2.
    for (paths, object) in [
        (&["a.b", "/a/b"][..], r#"{"a":{"b":1,"c":{"b":2}},"b":2}"#),
        (&["a.b", "/a/b"], r#"{"a":{"b":1,"b":1},"a":{"b":1},"a":2}"#),
        (&["o.b", "/o/b"], r#"{"\u006f" : { "\u0062" : 1 }}"#),
        (
            &["a.b", "/a/b"],
            r#"{"a":[{"b":1},2,null,[ {"b":1} ],"[b"]}"#,
        ),
        (&["a.1.b", "/a/1/b"], r#"{"a":[{"b":2},{"b":1},{"b":2}]}"#),
        (
            &["a.b.c"],
            r#"{"a.b.c":1,"a.b":{"c":1},"a":{"b\u002ec":1}}"#,
        ),
        (&["/a/b"], r#"{"a.b":2,"a/b":2,"/a/b":1,"a":{"b":1}}"#),
    ] {
        for path in paths {
            let expected = Some(object.replace('1', "[]"));
            assert_eq!(replace(object, path, "[]").unwrap(), expected, "{path}");
        }
    }
    assert_eq!(replace(r#"{"a":null}"#, "a.b", "0").unwrap(), None);
    let error = replace(r#"{"a":"{\"b\":1}"}"#, "a.b", "0").unwrap_err();
    assert!(error.to_string().contains("a string that holds JSON"));
}

#[test]
fn set_adds_what_is_missing() {
    for (object, path, expected) in [
        (" { } ", "a", r#" { "a":0}"#),
        (r#"{"a":{"b":1}}"#, "a.b", r#"{"a":{"b":0}}"#),
        (
            r#"{"a":{"b":{}},"c":1}"#,
            "a.c",
            r#"{"a":{"b":{},"c":0},"c":1}"#,
        ),
        (r#"{"a":null}"#, "a.b.c", r#"{"a":{"b":{"c":0}}}"#),
        (r#"{"a":[{}]}"#, "/a/0/~1\".", r#"{"a":[{"/\".":0}]}"#),
    ] {
        assert_eq!(set(object, path, "0").unwrap(), expected);
    }
    for object in [r#"{"a":1}"#, r#"{"a":[{}]}"#, r#"{"a":"}"}"#, "null"] {
        assert!(set(object, "a.b", "0").is_err(), "{object}");
    }
}
