//! Runs `time-cases.json` through the harness.

use ichido_sdk::testing::{Harness, TestRecord};
use ichido_sdk::timers::Clock;
use serde_json::Value;
use std::time::Duration;

fn cases(group: &str) -> Vec<Value> {
    let groups: Value = serde_json::from_str(include_str!("../../time-cases.json")).unwrap();
    groups[group].as_array().unwrap().clone()
}

fn texts(list: &Value) -> Vec<&str> {
    let items = list.as_array().into_iter().flatten();
    items.map(|item| item.as_str().unwrap()).collect()
}

fn harness() -> Harness {
    Harness::new(conformance::transform).with_on_timer(conformance::on_timer)
}

fn run(harness: &mut Harness, command: &str) -> Vec<String> {
    let time = |word: &str| word.parse().unwrap();
    let outcome = match command.split(' ').collect::<Vec<_>>()[..] {
        ["advance", to] => harness.advance(Clock::EventTime, time(to)),
        ["wall", to] => harness.advance(Clock::WallTime, time(to)),
        ["watermark", topic, to] => harness.watermark(topic, time(to)),
        ["idle", topic] => harness.idle(topic),
        [action, topic, key, at, value] => {
            let mut record = TestRecord::new(value).with_topic(topic).with_key(key);
            record.value.take_if(|value| value == b"null");
            harness.send(record.with_timestamp(time(at)).with_header("do", action))
        }
        _ => panic!("there is no command {command}"),
    };
    let line = |output: TestRecord| {
        let stamp = output.timestamp.map(|at| format!("@{at}").into_bytes());
        let words = [output.key, output.value.or(Some("null".into())), stamp];
        String::from_utf8(Vec::from_iter(words.into_iter().flatten()).join(&b' ')).unwrap()
    };
    let outputs = outcome.unwrap_or_else(|_| vec![TestRecord::new("failed")]);
    outputs.into_iter().map(line).collect()
}

#[test]
fn scripted() {
    for case in cases("scripted") {
        let disorder = Duration::from_millis(case["out_of_order_ms"].as_u64().unwrap_or(0));
        let mut harness = harness().with_out_of_order(disorder);
        for topic in texts(&case["inputs"]) {
            harness = harness.with_input(topic);
        }
        for topic in texts(&case["upstream_inputs"]) {
            harness = harness.with_upstream_input(topic);
        }
        if let Some(now) = case["wall_time"].as_i64() {
            harness = harness.with_wall_time(now);
        }
        let steps = case["steps"].as_array().unwrap().iter().map(texts);
        for step in steps.chain([vec!["advance 9999"]]) {
            assert_eq!(
                run(&mut harness, step[0]),
                step[1..],
                "{}: {}",
                case["name"],
                step[0]
            );
        }
        assert_eq!(
            harness.state().is_empty(),
            case["keeps_state"] != true,
            "{}",
            case["name"]
        );
    }
}

fn permute(records: &mut [&str], chosen: usize, visit: &impl Fn(&[&str])) {
    if chosen == records.len() {
        visit(records);
    }
    for next in chosen..records.len() {
        records.swap(chosen, next);
        permute(records, chosen + 1, visit);
        records.swap(chosen, next);
    }
}

#[test]
fn in_any_order() {
    for case in cases("any_order") {
        permute(&mut texts(&case["records"]), 0, &|records| {
            check_order(&case, records, true);
            check_order(&case, records, false);
        });
    }
}

fn check_order(case: &Value, records: &[&str], keeps_up: bool) {
    let time = |record: &&str| record.split(' ').nth(2).unwrap().parse::<i64>().unwrap();
    let mut harness = harness()
        .with_upstream_input("left")
        .with_upstream_input("right");
    let (action, mut lines) = (case["do"].as_str().unwrap(), Vec::new());
    for (index, record) in records.iter().enumerate() {
        if keeps_up {
            let earliest = records[index..].iter().map(time).min().unwrap();
            lines.extend(run(&mut harness, &format!("advance {earliest}")));
        }
        lines.extend(run(&mut harness, &format!("{action} {record}")));
    }
    lines.extend(run(&mut harness, "advance 9999"));
    let mut expected = texts(&case["outputs"]);
    lines.sort();
    expected.sort();
    assert_eq!(
        lines, expected,
        "{action} {records:?}, keeping up: {keeps_up}"
    );
    assert_eq!(harness.state(), [], "{action} {records:?}");
    assert_eq!(harness.watermark_hold_ms(), case["hold"], "{action}");
}
