//! Prints the events of one kind among Nexmark's first so many, as lines of JSON.

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::{Event, EventType};
use std::error::Error;
use std::io::{BufWriter, Write};

const USAGE: &str = "usage: nexmark-generator person|auction|bid EVENTS EVENTS_A_SECOND";

/// 2020-01-01T00:00:00Z. The crate's default is the present, which would give other windows each time.
const BASE_TIME_MS: u64 = 1_577_836_800_000;

/// A few more events follow, an hour after the last. They close every window of those before them,
/// in an engine that does not know that its input has ended. There are enough to reach every partition.
const CLOSING_EVENTS: usize = 100;
const CLOSING_DELAY_MS: u64 = 3_600_000;

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [kind, events, rate] = &args[..] else {
        return Err(USAGE.into());
    };
    let kind = match kind.as_str() {
        "person" => EventType::Person,
        "auction" => EventType::Auction,
        "bid" => EventType::Bid,
        _ => return Err(USAGE.into()),
    };
    let events: u64 = events.parse()?;
    let config = NexmarkConfig {
        base_time: BASE_TIME_MS,
        first_rate: rate.parse()?,
        next_rate: rate.parse()?,
        ..NexmarkConfig::default()
    };
    let mut generator = EventGenerator::new(config).with_type_filter(kind);
    let mut out = BufWriter::new(std::io::stdout().lock());
    while generator.global_offset() < events {
        let event = generator.next().ok_or("the generator has ended")?;
        print(&mut out, &event)?;
    }
    let closing_time = generator.timestamp() + CLOSING_DELAY_MS;
    for mut event in generator.take(CLOSING_EVENTS) {
        match &mut event {
            Event::Person(person) => person.date_time = closing_time,
            Event::Auction(auction) => auction.date_time = closing_time,
            Event::Bid(bid) => bid.date_time = closing_time,
        }
        print(&mut out, &event)?;
    }
    Ok(out.flush()?)
}

fn print(out: &mut impl Write, event: &Event) -> std::io::Result<()> {
    match event {
        Event::Person(person) => serde_json::to_writer(&mut *out, person)?,
        Event::Auction(auction) => serde_json::to_writer(&mut *out, auction)?,
        Event::Bid(bid) => serde_json::to_writer(&mut *out, bid)?,
    }
    out.write_all(b"\n")
}
