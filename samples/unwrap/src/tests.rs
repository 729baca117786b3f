use crate::truncate::{self, PAGE};
use ichido_sdk::testing::{Harness, TestRecord};
use ichido_sdk::{Emitter, Record, state};
use serde_json::json;

fn harness() -> Harness {
    // A record of the topic `old` stores what the last release did: the LSN in its value.
    let unwrap = |record: &Record, out: &mut Emitter| match record.topic {
        "old" => {
            state::put("7", record.text()?.parse::<u64>()?.to_be_bytes());
            Ok(())
        }
        _ => super::unwrap(record, out),
    };
    Harness::new(unwrap)
        .with_init(super::init)
        .with_on_timer(truncate::on_timer)
}

fn truncating() -> Harness {
    harness().with_config("ON_TRUNCATE", "delete")
}

/// The transaction, the end of the one before it, and the LSN.
type At = (u64, u64, u64);

fn value(op: &str, (transaction, last_commit, lsn): At, after: &str) -> String {
    let last_commit = (last_commit > 0).then(|| last_commit.to_string());
    let sequence = json!([last_commit, lsn.to_string()]).to_string();
    let source = json!({"sequence": sequence, "txId": transaction, "lsn": lsn, "schema": "public", "table": "t"});
    format!(r#"{{"after":{after},"source":{source},"op":"{op}"}}"#)
}

fn change_of(id: u32, op: &str, at: At, after: &str) -> TestRecord {
    TestRecord::new(value(op, at, after)).with_key(format!(r#"{{"id":{id}}}"#))
}

fn change(op: &str, at: At) -> TestRecord {
    change_of(7, op, at, if op == "d" { "null" } else { "{}" })
}

fn truncation(at: At) -> TestRecord {
    TestRecord::new(value("t", at, "null")).with_timestamp(1000)
}

fn row(row: &str) -> Vec<TestRecord> {
    vec![TestRecord::new(row).with_key("7")]
}

fn tombstone() -> Vec<TestRecord> {
    vec![TestRecord::default().with_key("7")]
}

#[test]
fn a_deferrable_key_ends_with_the_row_that_is_left() {
    let [old, new] = [r#"{"id":7,"v":1}"#, r#"{"id":7,"v":2}"#];
    let delete = |at, before: &str| {
        let value = value("d", at, "null").replacen('{', &format!(r#"{{"before":{before},"#), 1);
        TestRecord::new(value).with_key(r#"{"id":7}"#)
    };
    for (gone, left) in [(old, new), (new, old)] {
        let mut harness = harness();
        harness.send(change_of(7, "r", (1, 0, 10), old)).unwrap();
        assert_eq!(
            harness.send(change_of(7, "c", (2, 15, 20), new)),
            Ok(row(new))
        );
        assert_eq!(harness.send(delete((2, 15, 21), gone)), Ok(row(left)));
        assert_eq!(harness.state().len(), 2);
        assert_eq!(harness.send(delete((2, 15, 22), left)), Ok(tombstone()));
    }
}

#[test]
fn passes_each_change_once() {
    let mut harness = harness();
    let mut send = |op, at| harness.send(change(op, at)).unwrap();
    assert_eq!(send("r", (1, 0, 300)), row("{}"));
    assert_eq!(send("u", (2, 0, 255)), row("{}"));
    assert_eq!(send("d", (2, 0, 256)), tombstone());
    assert_eq!([send("u", (2, 0, 255)), send("d", (2, 0, 256))], [[], []]);
    assert_eq!(send("c", (3, 310, 310)), row("{}"));
}

#[test]
fn passes_an_insert_that_waited_for_a_delete() {
    let mut harness = harness();
    let mut send = |op, at| harness.send(change(op, at)).unwrap();
    assert_eq!(send("d", (2, 100, 130)), tombstone());
    assert_eq!(send("c", (3, 140, 120)), row("{}"));
    assert_eq!(
        [send("d", (2, 100, 130)), send("c", (3, 140, 120))],
        [[], []]
    );
}

#[test]
fn a_restart_may_give_a_transaction_another_last_commit() {
    let mut harness = harness();
    let mut send = |at| harness.send(change("u", at)).unwrap();
    assert_eq!(send((2, 0, 130)), row("{}"));
    assert_eq!(send((2, 120, 130)), []);
    assert_eq!(send((3, 200, 210)), row("{}"));
    assert_eq!(send((3, 140, 220)), row("{}"));
}

#[test]
fn opens_the_state_of_the_last_release() {
    for (op, at, expected) in [
        ("c", (1, 90, 110), vec![]),
        ("u", (2, 135, 120), vec![]),
        ("c", (2, 135, 130), vec![]),
        ("c", (3, 140, 120), row("{}")),
        ("u", (3, 100, 131), row("{}")),
    ] {
        let mut harness = harness();
        harness
            .send(TestRecord::new("130").with_topic("old"))
            .unwrap();
        assert_eq!(harness.send(change(op, at)), Ok(expected));
        assert_eq!(harness.send(change(op, at)), Ok(vec![]));
    }
}

#[test]
fn puts_back_a_long_value_of_each_type() {
    let text = "__debezium_unavailable_value";
    let hstore = json!({text: text});
    for placeholder in [
        json!(text),
        json!([text]),
        json!(text.as_bytes()),
        json!(String::from_iter(
            text.bytes().map(|byte| format!("{byte:x}"))
        )),
        json!("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="),
        json!(hstore.to_string()),
        hstore,
    ] {
        let mut harness = harness();
        let with = |n, long: &str| format!(r#"{{"n":{n}.10,"a/b.c":{long}}}"#);
        harness
            .send(change_of(7, "r", (1, 0, 10), &with(1, "\"long\"")))
            .unwrap();
        for n in [2, 3] {
            let update = change_of(7, "u", (n, n, n), &with(n, &placeholder.to_string()));
            assert_eq!(harness.send(update), Ok(row(&with(n, "\"long\""))));
        }
    }
}

#[test]
fn fails_if_a_long_value_is_not_known() {
    let after = r#"{"body":"__debezium_unavailable_value"}"#;
    let insert = || change_of(7, "c", (1, 10, 10), after);
    let moved = insert().with_header("__debezium.oldkey", r#"{"id":6}"#);
    for record in [change_of(7, "u", (1, 10, 10), after), moved] {
        assert!(
            harness()
                .send(record)
                .unwrap_err()
                .contains("the column body")
        );
    }
    assert_eq!(harness().send(insert()), Ok(row(after)));
}

#[test]
fn keeps_rows_apart_whose_key_has_several_columns() {
    let insert =
        |tenant| change("c", (1, 10, 10)).with_key(format!(r#"{{"tenant":{tenant},"id":7}}"#));
    let refusal = "KEY must name all of the key's columns: id,tenant";
    assert_eq!(harness().send(insert(1)), Err(refusal.into()));
    let mut harness = harness().with_config("KEY", "tenant, id");
    for tenant in [1, 2] {
        let row = TestRecord::new("{}").with_key(format!(r#"{{"id":7,"tenant":{tenant}}}"#));
        assert_eq!(harness.send(insert(tenant)), Ok(vec![row]));
    }
}

#[test]
fn opens_connects_envelope() {
    let wrap =
        |json: &str| format!(r#"{{"schema":{{"type":"struct","fields":[]}},"payload":{json}}}"#);
    let insert = TestRecord::new(wrap(&value("c", (1, 10, 10), "{}")));
    let insert = insert.with_key(wrap(r#"{"id":7}"#));
    assert_eq!(harness().send(insert), Ok(row("{}")));
    let tombstone = TestRecord::new(r#"{"schema":null,"payload":null}"#);
    assert_eq!(harness().send(tombstone), Ok(vec![]));

    let key = r#"{"payload":1,"schema":"a"}"#;
    let mut harness = harness().with_config("KEY", "schema,payload");
    let outputs = harness.send(change("c", (1, 10, 10)).with_key(key));
    assert_eq!(outputs, Ok(vec![TestRecord::new("{}").with_key(key)]));
}

#[test]
fn refuses_what_is_not_a_change_without_quoting_it() {
    let no_sequence = r#"{"op":"c","source":{"lsn":1},"after":{"a":"a@b"}}"#;
    for value in [
        r#""a@b""#,
        r#"{"op":"a@b"}"#,
        no_sequence,
        &value("c", (1, 1, 1), r#""a@b""#),
    ] {
        let record = TestRecord::new(value).with_key(r#"{"id":7}"#);
        assert!(!harness().send(record).unwrap_err().contains("a@b"));
    }
}

#[test]
fn truncate_deletes_every_row_once() {
    let mut harness = truncating();
    let mut ids: Vec<_> = (100..101 + 2 * PAGE).collect();
    for &id in &ids {
        harness.send(change_of(id, "r", (1, 0, 10), "{}")).unwrap();
    }
    harness.send(change("d", (2, 20, 20))).unwrap();
    ids.sort_by_key(u32::to_string);
    let tombstone = |id: u32| {
        TestRecord::default()
            .with_key(id.to_string())
            .with_timestamp(1000)
    };
    let tombstones = ids.into_iter().map(tombstone).collect();
    assert_eq!(harness.send(truncation((3, 30, 30))), Ok(tombstones));
    assert_eq!(harness.state().len(), 2);
    assert_eq!(harness.send(change("c", (4, 40, 40))), Ok(row("{}")));
    assert_eq!(harness.send(truncation((3, 30, 30))), Ok(vec![]));
}

#[test]
fn truncate_may_come_before_or_after_the_changes_of_other_partitions() {
    let mut harness = truncating();
    let of_another_table = value("c", (1, 10, 10), "{}").replace(r#""t""#, r#""u""#);
    harness
        .send(TestRecord::new(of_another_table).with_key(r#"{"id":8}"#))
        .unwrap();
    assert_eq!(harness.send(change("c", (4, 40, 40))), Ok(row("{}")));
    assert_eq!(harness.send(truncation((3, 30, 30))), Ok(vec![]));
    for op in ["r", "c"] {
        let earlier = change_of(9, op, (2, 20, 20), "{}").with_timestamp(999);
        assert_eq!(harness.send(earlier), Ok(vec![]));
    }
}

#[test]
fn a_snapshot_of_another_server_outlives_a_truncate() {
    let mut harness = truncating();
    harness.send(truncation((3, 30, 30))).unwrap();
    for op in ["r", "u"] {
        let later = change(op, (1, 0, 5)).with_timestamp(2000);
        assert_eq!(harness.send(later), Ok(row("{}")));
    }
}

#[test]
fn truncate_fails_where_it_would_miss_rows() {
    let truncate = |mut harness: Harness| harness.send(truncation((3, 200, 200)));
    assert!(truncate(harness()).unwrap_err().contains("ON_TRUNCATE"));
    assert_eq!(
        truncate(harness().with_config("ON_TRUNCATE", "ignore")),
        Ok(vec![])
    );

    let mut upgraded = truncating();
    upgraded
        .send(TestRecord::new("130").with_topic("old"))
        .unwrap();
    assert!(truncate(upgraded).unwrap_err().contains("--reprocess"));

    let in_second_task = truncating().send(change("c", (1, 10, 10)).with_partition(1));
    assert_eq!(
        in_second_task,
        Err("ON_TRUNCATE=delete needs tasks = 1".into())
    );
}
