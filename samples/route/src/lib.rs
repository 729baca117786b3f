//! Sends each record to the topic that `ROUTES` gives for its JSON field `FIELD`, as in
//! `JP=orders-asia,DE=orders-europe`. The rest go to the first output. A tombstone goes to all of
//! them, since the row that it deletes may be in any.

use ichido_sdk::{Emitter, Output, Record, Result, config, json};
use std::collections::BTreeSet;

ichido_sdk::export!(route, init = init);

fn init() -> Result {
    config::require("FIELD")?;
    match config::require("ROUTES")?
        .split(',')
        .all(|route| route.contains('='))
    {
        true => Ok(()),
        false => Err("ROUTES must look like VALUE=TOPIC,VALUE=TOPIC".into()),
    }
}

fn routes() -> Result<impl Iterator<Item = (&'static str, &'static str)>> {
    let routes = config::require("ROUTES")?.split(',');
    let routes = routes.filter_map(|route| route.rsplit_once('='));
    Ok(routes.map(|(value, topic)| (value.trim(), topic.trim())))
}

fn route(record: &Record, out: &mut Emitter) -> Result {
    if record.value.is_none() {
        out.emit(record.to_output());
        for topic in BTreeSet::from_iter(routes()?.map(|(_, topic)| topic)) {
            out.emit(record.to_output().with_topic(topic));
        }
        return Ok(());
    }
    let field = json::get(record.text()?, config::require("FIELD")?)?;
    let field = field.map(json::text);
    let topic = routes()?
        .find(|(value, _)| field.as_deref() == Some(value))
        .map(|(_, topic)| topic);
    out.emit(Output {
        topic,
        ..record.to_output()
    });
    Ok(())
}

#[test]
fn picks_the_topic_by_the_field() {
    use ichido_sdk::testing::{Harness, TestRecord};
    let mut harness = Harness::new(route)
        .with_init(init)
        .with_config("FIELD", "to")
        .with_config("ROUTES", "JP=asia, DE=europe");
    for (input, topic) in [(r#"{"to":"DE"}"#, Some("europe")), (r#"{"to":"US"}"#, None)] {
        let outputs = harness.send(TestRecord::new(input)).unwrap();
        assert_eq!(outputs[0].topic.as_deref(), topic);
    }
}
