//! One transform's counters on this host, and their Prometheus form.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::TypedMetric;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::keeper::Keeper;
use super::status::{Board, PartitionStatus};
use super::worker::End;
use crate::clock::now_ms;
use crate::cluster::{Counts, PartitionState};
use crate::kafka::Cause;
use crate::record::Record;
use crate::sandbox::{FailureKind, Usage};

const ERROR_KINDS: [FailureKind; 4] = [FailureKind::Error, FailureKind::Trap, FailureKind::Limit, FailureKind::Output];
const ABORT_CAUSES: [&str; 4] = ["fenced", "refused", "kafka", "host"];

/// What an open transaction holds. It counts only if that commits.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub records_in: u64,
    pub records_out: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub timers: u64,
    pub errors: [u64; 4],
    first_timestamp: Option<i64>,
}

impl Work {
    pub fn consumed(&mut self, records: &[Record]) {
        self.records_in += records.len() as u64;
        self.bytes_in += records.iter().map(|record| record.size() as u64).sum::<u64>();
        self.first_timestamp = self.first_timestamp.or(records[0].timestamp);
    }
}

#[derive(Default)]
struct Recent {
    sampled: Option<(Instant, Counts<u64>)>,
    rates: Counts<f64>,
    latency_ms: Option<i64>,
    worst_latency_ms: Option<i64>,
}

pub struct Meters {
    pub usage: Arc<Usage>,
    /// By `FailureKind`.
    pub errors: [Counter; 4],
    records_in: Counter,
    records_out: Counter,
    bytes_in: Counter,
    bytes_out: Counter,
    commits: Counter,
    aborts: [Counter; 4],
    commit_seconds: Histogram,
    end_to_end_seconds: Histogram,
    recent: Mutex<Recent>,
}

impl Default for Meters {
    fn default() -> Self {
        let (usage, errors, records_in, records_out, bytes_in, bytes_out, commits, aborts, recent) = Default::default();
        let (commit_seconds, end_to_end_seconds) =
            (Histogram::new(exponential_buckets(0.001, 2.0, 14)), Histogram::new(exponential_buckets(0.004, 2.0, 18)));
        Self {
            usage,
            errors,
            records_in,
            records_out,
            bytes_in,
            bytes_out,
            commits,
            aborts,
            commit_seconds,
            end_to_end_seconds,
            recent,
        }
    }
}

impl Meters {
    pub fn committed(&self, work: Work, took: Duration) {
        self.commits.inc();
        self.commit_seconds.observe(took.as_secs_f64());
        let totals = [
            (&self.records_in, work.records_in),
            (&self.records_out, work.records_out),
            (&self.bytes_in, work.bytes_in),
            (&self.bytes_out, work.bytes_out),
        ];
        for (counter, amount) in totals.into_iter().chain(self.errors.iter().zip(work.errors)) {
            counter.inc_by(amount);
        }
        if let Some(latency_ms) = work.first_timestamp.map(|timestamp| now_ms().saturating_sub(timestamp).max(0)) {
            self.end_to_end_seconds.observe(latency_ms as f64 / 1000.0);
            let worst = &mut self.recent.lock().worst_latency_ms;
            *worst = Some(latency_ms).max(*worst);
        }
    }

    pub fn aborted(&self, end: &End) {
        let cause = match end {
            End::Kafka(error) if error.cause == Cause::Fenced => 0,
            End::Kafka(error) if error.cause == Cause::Refused => 1,
            End::Kafka(_) => 2,
            _ => 3,
        };
        self.aborts[cause].inc();
    }

    pub fn counts(&self) -> Counts<u64> {
        Counts {
            records_in: self.records_in.get(),
            records_out: self.records_out.get(),
            errors: self.errors.iter().map(Counter::get).sum(),
        }
    }

    /// The smoothed rates, and the worst latency of the last two seconds or so.
    pub fn recent(&self) -> (Counts<f64>, Option<i64>) {
        let (recent, now) = (&mut *self.recent.lock(), self.counts());
        let (at, then) = *recent.sampled.get_or_insert((Instant::now(), now));
        let seconds = at.elapsed().as_secs_f64();
        if seconds >= 1.9 {
            // Half is carried over, so that bursty input does not read as 0 every other time.
            let rate =
                |now: u64, then: u64, before: f64| (((now - then) as f64 / seconds + before) * 5.0).floor() / 10.0;
            let rates = Counts {
                records_in: rate(now.records_in, then.records_in, recent.rates.records_in),
                records_out: rate(now.records_out, then.records_out, recent.rates.records_out),
                errors: rate(now.errors, then.errors, recent.rates.errors),
            };
            *recent = Recent {
                sampled: Some((Instant::now(), now)),
                rates,
                latency_ms: recent.worst_latency_ms,
                worst_latency_ms: None,
            };
        }
        (recent.rates, recent.latency_ms)
    }
}

/// Each transform, with the partitions that this host owns.
struct Scrape(Vec<(Arc<Keeper>, Vec<PartitionStatus>)>);

impl fmt::Debug for Scrape {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Scrape")
    }
}

type Label = Option<(&'static str, &'static str)>;

impl Scrape {
    fn family<M: EncodeMetric + TypedMetric, const N: usize>(
        &self,
        encoder: &mut DescriptorEncoder,
        (name, help): (&str, &str),
        series: impl Fn(&Meters, &[PartitionStatus]) -> [(Label, M); N],
    ) -> fmt::Result {
        let mut family = encoder.encode_descriptor(name, help, None, M::TYPE)?;
        for (keeper, owned) in &self.0 {
            for (label, metric) in series(&keeper.meters, owned) {
                let labels: Vec<_> = [("transform", &*keeper.name)].into_iter().chain(label).collect();
                metric.encode(family.encode_family(&labels)?)?;
            }
        }
        Ok(())
    }
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let out = &mut encoder;
        self.family(out, ("ichido_records_in", "Input records committed"), |meters, _| {
            [(None, meters.records_in.clone())]
        })?;
        self.family(out, ("ichido_records_out", "Output records committed"), |meters, _| {
            [(None, meters.records_out.clone())]
        })?;
        self.family(out, ("ichido_bytes_in", "Bytes of keys, values and headers read"), |meters, _| {
            [(None, meters.bytes_in.clone())]
        })?;
        self.family(out, ("ichido_bytes_out", "Bytes of keys, values and headers written"), |meters, _| {
            [(None, meters.bytes_out.clone())]
        })?;
        self.family(out, ("ichido_commits", "Transactions committed"), |meters, _| [(None, meters.commits.clone())])?;
        self.family(out, ("ichido_aborts", "Transactions given up"), |meters, _| {
            [0, 1, 2, 3].map(|index| (Some(("cause", ABORT_CAUSES[index])), meters.aborts[index].clone()))
        })?;
        self.family(out, ("ichido_record_errors", "Records and timers that failed"), |meters, _| {
            ERROR_KINDS.map(|kind| (Some(("kind", kind.name())), meters.errors[kind as usize].clone()))
        })?;
        self.family(out, ("ichido_commit_seconds", "Time to flush and commit a transaction"), |meters, _| {
            [(None, meters.commit_seconds.clone())]
        })?;
        self.family(
            out,
            ("ichido_end_to_end_seconds", "From the timestamp of a transaction's first record to its commit"),
            |meters, _| [(None, meters.end_to_end_seconds.clone())],
        )?;
        self.family(out, ("ichido_guest_cpu_seconds", "CPU time spent in guests"), |meters, _| {
            [(None, ConstCounter::new(meters.usage.cpu_ns.load(Relaxed) as f64 / 1e9))]
        })?;
        self.family(out, ("ichido_guest_memory_bytes", "Linear memory of the live guests"), |meters, _| {
            [(None, ConstGauge::new(meters.usage.memory_bytes.load(Relaxed) as i64))]
        })?;
        self.family(out, ("ichido_lag_records", "Offsets not yet committed in this host's partitions"), |_, owned| {
            [(None, ConstGauge::new(owned.iter().filter_map(|partition| partition.lag).sum::<i64>()))]
        })?;
        self.family(out, ("ichido_halted_partitions", "This host's partitions that are halted"), |_, owned| {
            [(
                None,
                ConstGauge::new(
                    owned.iter().filter(|partition| partition.state == PartitionState::Halted).count() as i64
                ),
            )]
        })
    }
}

pub fn encode(keepers: Vec<Arc<Keeper>>, board: Board) -> String {
    let owned = |keeper: Arc<Keeper>| {
        let transform = keeper.plan()?.transform.clone();
        let mut partitions = board.status(&transform).partitions;
        partitions.retain(|partition| partition.host.as_deref() == Some(board.own_id()));
        board.is_live(&transform).then_some((keeper, partitions))
    };
    let mut registry = Registry::default();
    registry.register_collector(Box::new(Scrape(keepers.into_iter().filter_map(owned).collect())));
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("writing to a string cannot fail");
    text
}
