//! Sends each record to the topic that `ROUTES` gives for its JSON field `FIELD`, as in
//! `JP=orders-asia,DE=orders-europe`. The rest go to the first output.

use ichido_sdk::{Emitter, Output, Record, Result, config, json};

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

fn route(record: &Record, out: &mut Emitter) -> Result {
    let field = json::get(record.text()?, config::require("FIELD")?)?;
    let field = field.map(json::text);
    let topic = (config::require("ROUTES")?.split(','))
        .filter_map(|route| route.rsplit_once('='))
        .find(|(value, _)| field.as_deref() == Some(value.trim()))
        .map(|(_, topic)| topic.trim());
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
