use super::{Harness, TestRecord};
use crate::log::{self, Level};
use crate::timers::{self, Clock};
use crate::{Output, config, state};

#[test]
fn null_empty_and_repeated_headers_survive() {
    let mut harness = Harness::new(|record, out| {
        assert_eq!(record.headers.get("a"), Some(&b"last"[..]));
        out.emit(record.to_output()).header("added", "1");
        Ok(())
    });
    let mut input = TestRecord::default().with_key("").with_header("a", "");
    input.headers.push(("名前".into(), None));
    let input = input.with_header("a", "last");
    let expected = input.clone().with_header("added", "1");
    assert_eq!(harness.send(input), Ok(vec![expected]));
}

#[test]
fn an_output_carries_its_topic_partition_and_timestamp() {
    let mut harness = Harness::new(|_, out| {
        let output = Output::new("v").with_topic("t").with_partition(3);
        out.emit(output.with_timestamp(i64::MAX));
        Ok(())
    });
    let expected = TestRecord::new("v").with_topic("t").with_partition(3);
    let outputs = harness.send(TestRecord::default()).unwrap();
    assert_eq!(outputs, [expected.with_timestamp(i64::MAX)]);
}

#[test]
fn a_failed_record_leaves_only_its_log_lines() {
    let mut harness = Harness::new(|_, _| {
        state::put("k", "v");
        timers::set(Clock::WallTime, "t", 5);
        log::warn("about to fail");
        Err("no".into())
    });
    assert_eq!(harness.send(TestRecord::default()), Err("no".into()));
    assert!(harness.state().is_empty());
    assert_eq!(harness.advance(Clock::WallTime, 10), Ok(vec![]));
    assert_eq!(harness.logs(), [(Level::Warn, "about to fail".into())]);
}

#[test]
fn each_partition_has_its_own_state() {
    let mut harness = Harness::new(|record, _| {
        assert_eq!(state::get("k"), None);
        state::put("k", record.partition.to_string());
        Ok(())
    });
    for partition in [0, 1] {
        let record = TestRecord::default().with_partition(partition);
        harness.send(record).unwrap();
    }
    assert_eq!(harness.state().len(), 2);
}

#[test]
fn a_prefix_scan_copes_with_the_greatest_byte() {
    let mut harness = Harness::new(|_, _| {
        for key in [&[1, 255][..], &[1, 255, 255], &[2], &[255, 0]] {
            state::put(key, []);
        }
        let found = |prefix: &[u8]| state::scan_prefix(prefix, 10).len();
        assert_eq!([found(&[1, 255]), found(&[255]), found(&[])], [2, 1, 4]);
        Ok(())
    });
    harness.send(TestRecord::default()).unwrap();
}

#[test]
fn a_bad_setting_fails_init_by_name() {
    let mut harness = Harness::new(|_, _| Ok(()))
        .with_config("LIMIT", "ten")
        .with_init(|| config::parse::<u32>("LIMIT").map(drop));
    let message = harness.send(TestRecord::default()).unwrap_err();
    assert!(message.starts_with("the setting LIMIT is not valid"));
}

#[cfg(feature = "serde")]
#[test]
fn json_that_cannot_be_written_emits_nothing() {
    let mut harness = Harness::new(|record, out| {
        let keyed_by_list = std::collections::BTreeMap::from([([1], 1)]);
        assert!(out.emit_json(record.to_output(), &keyed_by_list).is_err());
        out.emit_json(record.to_output(), &[1])?.header("h", "v");
        Ok(())
    });
    let outputs = harness.send(TestRecord::default()).unwrap();
    assert_eq!(outputs, [TestRecord::new("[1]").with_header("h", "v")]);
}
