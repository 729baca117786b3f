//! Turns a call's results into verdicts. A record's outputs pass together or not at all.

use std::ops::Range;

use super::formats::Encoded;
use super::guest::{Environment, RawOutput, Results};
use super::inputs::Reading;
use super::outputs::{Output, OutputRules, Provenance};
use crate::model::{Failure, FailureKind, Record};

pub type Verdict<'a> = Result<&'a [Output<'a>], Failure>;

/// Defaults can make outputs far longer than the JSON that a guest gave.
const MAX_ENCODED_BYTES: usize = 128 << 20;

pub(super) struct Judge<'a> {
    records: std::vec::IntoIter<Result<Range<usize>, &'a [u8]>>,
    raw: std::vec::IntoIter<RawOutput<'a>>,
    /// One for each of `raw`, unless no output has a format.
    encoded: std::vec::IntoIter<Result<Encoded, String>>,
    buffer: &'a [u8],
    checked: Vec<Output<'a>>,
    rules: &'a OutputRules,
    environment: &'a Environment,
    now_ms: i64,
}

/// Stops after the record that fills the buffer, and leaves the rest to be run again.
fn encode(
    results: &mut Results,
    (records, readings): (&[Record], &[Reading]),
    environment: &Environment,
    buffer: &mut Vec<u8>,
) -> Vec<Result<Encoded, String>> {
    let mut encoded = Vec::with_capacity(results.outputs.len());
    for index in 0..results.records.len() {
        if buffer.len() > MAX_ENCODED_BYTES / 2 {
            results.records.truncate(index);
            break;
        }
        let count = results.records[index].as_ref().map_or(0, Range::len);
        for output in &results.outputs[encoded.len()..][..count] {
            let topic = output.topic.map_or(&*environment.outputs[0], |name| str::from_utf8(name).unwrap_or(""));
            let reading = readings.get(index);
            let keeps_text_key = reading
                .zip(records.get(index))
                .is_some_and(|(reading, input)| reading.key_was_text && input.key == output.record.key);
            encoded.push(match buffer.len() {
                ..MAX_ENCODED_BYTES => environment.formats.encode(
                    topic,
                    &output.record,
                    (reading.map(|reading| &reading.decoded), keeps_text_key),
                    buffer,
                ),
                _ => Err(format!("encoded, one record's outputs are over {} MiB", MAX_ENCODED_BYTES >> 21)),
            });
        }
    }
    encoded
}

impl<'a> Judge<'a> {
    /// `inputs` are the records as the guest saw them, and how each was written if its topic has a format.
    pub fn new(
        mut results: Results<'a>,
        inputs: (&[Record], &[Reading]),
        (rules, environment): (&'a OutputRules, &'a Environment),
        buffer: &'a mut Vec<u8>,
        now_ms: i64,
    ) -> Self {
        let encoded =
            if environment.formats.encodes() { encode(&mut results, inputs, environment, buffer) } else { Vec::new() };
        Self {
            records: results.records.into_iter(),
            raw: results.outputs.into_iter(),
            encoded: encoded.into_iter(),
            buffer,
            checked: Vec::new(),
            rules,
            environment,
            now_ms,
        }
    }

    pub fn next(&mut self, origin: &Provenance<'a>) -> Option<Verdict<'_>> {
        let secrets = &self.environment.secrets;
        let outputs = match self.records.next()? {
            Ok(outputs) => outputs,
            Err(message) => {
                return Some(Err(Failure::new(FailureKind::Error, secrets.line(message))));
            }
        };
        self.checked.clear();
        let mut refusal = None;
        // All are taken even after a refusal, or the rest would pass as the next record's.
        for mut raw in self.raw.by_ref().take(outputs.len()) {
            // Before the check, which hashes the key.
            let encoded = self
                .encoded
                .next()
                .map_or(Ok(()), |encoded| encoded.map(|parts| parts.apply(&mut raw.record, self.buffer)));
            if origin.is_warm_up(&raw.record) {
                continue;
            }
            match encoded.and_then(|()| self.rules.check(raw, origin, self.now_ms)) {
                Ok(output) => self.checked.push(output),
                Err(message) => drop(refusal.get_or_insert(message)),
            }
        }
        Some(match refusal {
            Some(message) => Err(Failure::new(FailureKind::Output, secrets.line(message.as_bytes()))),
            None => Ok(&self.checked),
        })
    }
}
