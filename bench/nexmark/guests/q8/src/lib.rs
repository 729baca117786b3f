//! New users: the people who joined and opened an auction in the same ten seconds. Both inputs are
//! keyed by the person.

use ichido_sdk::timers::Timer;
use ichido_sdk::window::Tumbling;
use ichido_sdk::{Emitter, Output, Record, Result};
use serde::{Deserialize, Serialize};
use std::time::Duration;

ichido_sdk::export!(note, on_timer = report);

const ACTIVITY: Tumbling<Activity> = Tumbling::new("activity", Duration::from_secs(10));

#[derive(Deserialize)]
struct Person {
    name: String,
}

#[derive(Default, Deserialize, Serialize)]
struct Activity {
    joined_as: Option<String>,
    has_sold: bool,
}

#[derive(Serialize)]
struct NewSeller {
    id: u64,
    name: String,
    starttime: i64,
}

fn note(record: &Record, _: &mut Emitter) -> Result {
    let person = record.key.ok_or("the record names no person")?;
    let arrival = ACTIVITY.update(person, record.time()?, |activity| {
        if record.topic == "person" {
            activity.joined_as = Some(record.json::<Person>()?.name);
        } else {
            activity.has_sold = true;
        }
        Ok(())
    });
    arrival?.or_fail()
}

fn report(timer: &Timer, out: &mut Emitter) -> Result {
    if let Some(window) = ACTIVITY.close(timer)?
        && window.value.has_sold
        && let Some(name) = window.value.joined_as
    {
        let seller = NewSeller {
            id: str::from_utf8(window.key)?.parse()?,
            name,
            starttime: window.start,
        };
        out.emit_json(Output::default(), &seller)?;
    }
    Ok(())
}
