//! Hot items, second stage: the auctions with the most bids in each window. A count's key is the
//! start of its window.

use ichido_sdk::timers::Timer;
use ichido_sdk::window::Tumbling;
use ichido_sdk::{Emitter, Output, Record, Result};
use serde::{Deserialize, Serialize};
use std::time::Duration;

ichido_sdk::export!(compare, on_timer = report);

/// All counts of a window have one timestamp, so a window of the hop's size holds them.
const HOTTEST: Tumbling<Hottest> = Tumbling::new("hottest", Duration::from_secs(2));

#[derive(Deserialize)]
struct Count {
    auction: u64,
    num: u64,
}

#[derive(Default, Deserialize, Serialize)]
struct Hottest {
    num: u64,
    auctions: Vec<u64>,
}

#[derive(Serialize)]
struct HotItem {
    auction: u64,
    num: u64,
    starttime: i64,
}

fn compare(record: &Record, _: &mut Emitter) -> Result {
    let count: Count = record.json()?;
    let start = record.key.ok_or("the count names no window")?;
    let arrival = HOTTEST.update(start, record.time()?, |hottest| {
        if count.num > hottest.num {
            hottest.num = count.num;
            hottest.auctions.clear();
        }
        if count.num == hottest.num {
            hottest.auctions.push(count.auction);
        }
        Ok(())
    });
    arrival?.or_fail()
}

fn report(timer: &Timer, out: &mut Emitter) -> Result {
    if let Some(window) = HOTTEST.close(timer)? {
        let starttime = str::from_utf8(window.key)?.parse()?;
        let Hottest { num, auctions } = window.value;
        for auction in auctions {
            out.emit_json(
                Output::default(),
                &HotItem {
                    auction,
                    num,
                    starttime,
                },
            )?;
        }
    }
    Ok(())
}
