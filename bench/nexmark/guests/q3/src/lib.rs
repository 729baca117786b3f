//! Local item suggestion: who sells in category 10, in three states. Both inputs are keyed by the
//! person. The join has no bound in time, so it uses plain state.

use ichido_sdk::{Emitter, Output, Record, Result, state};
use serde::{Deserialize, Serialize};

ichido_sdk::export!(transform);

#[derive(Deserialize, Serialize)]
struct Person {
    name: String,
    city: String,
    state: String,
}

#[derive(Deserialize)]
struct Auction {
    id: u64,
    category: u64,
}

/// What is kept for each person's id. An auction may come before its seller.
#[derive(Default, Deserialize, Serialize)]
struct Seller {
    person: Option<Person>,
    waiting: Vec<u64>,
}

#[derive(Serialize)]
struct Suggestion<'a> {
    name: &'a str,
    city: &'a str,
    state: &'a str,
    id: u64,
}

fn transform(record: &Record, out: &mut Emitter) -> Result {
    let key = record.key.ok_or("the record names no person")?;
    if record.topic == "person" {
        add_person(key, record.json()?, out)
    } else {
        add_auction(key, record.json()?, out)
    }
}

fn add_person(key: &[u8], person: Person, out: &mut Emitter) -> Result {
    if !matches!(person.state.as_str(), "or" | "id" | "ca") {
        return Ok(());
    }
    let mut seller: Seller = state::get_json(key)?.unwrap_or_default();
    for id in seller.waiting.drain(..) {
        suggest(&person, id, out)?;
    }
    seller.person = Some(person);
    state::put_json(key, &seller)
}

fn add_auction(key: &[u8], auction: Auction, out: &mut Emitter) -> Result {
    if auction.category != 10 {
        return Ok(());
    }
    let mut seller: Seller = state::get_json(key)?.unwrap_or_default();
    if let Some(person) = &seller.person {
        return suggest(person, auction.id, out);
    }
    seller.waiting.push(auction.id);
    state::put_json(key, &seller)
}

fn suggest(person: &Person, id: u64, out: &mut Emitter) -> Result {
    let Person { name, city, state } = person;
    out.emit_json(
        Output::default(),
        &Suggestion {
            name,
            city,
            state,
            id,
        },
    )?;
    Ok(())
}
