//! The promises that leave a stage some freedom, so that no batch can state them: lateness, order and look-ups.

use std::collections::BTreeMap;

use super::guests::is_poison;
use super::plan::Stage;
use super::rows::Row;
use super::table::{Edit, allowed_rows};
use crate::workloads::common::murmur2_place;

pub const MOST_PARTITIONS: i32 = 6;

/// Each output that names an input, with that input.
pub fn pairs<'a>(inputs: &'a [Row], outputs: &'a [Row]) -> Vec<(&'a Row, &'a Row)> {
    let by_id: BTreeMap<_, _> = inputs.iter().map(|row| (&*row.id, row)).collect();
    outputs.iter().filter_map(|output| Some((*by_id.get(output.value["id"].as_str()?)?, output))).collect()
}

/// The sources write only what is in time.
pub fn nothing_is_late(pairs: &[(&Row, &Row)]) -> Result<(), String> {
    let late = pairs.iter().filter(|(_, output)| output.value["late"].is_number());
    match late.min_by_key(|(_, output)| output.written) {
        Some((input, output)) => {
            Err(format!("at {:?} a record was {} ms late: {input:?}", output.written, output.value["late"]))
        }
        None => Ok(()),
    }
}

pub fn look_ups_are_fresh(pairs: &[(&Row, &Row)], edits: &[Edit]) -> Result<(), String> {
    for (input, output) in pairs {
        let Some(key) = &input.key else { continue };
        let (found, allowed) = (output.value["row"].as_i64(), allowed_rows(edits, key, input.written));
        if !allowed.contains(&found) {
            return Err(format!("at {:?}, {input:?} found the row {found:?}, not one of {allowed:?}", output.written));
        }
    }
    Ok(())
}

/// Whether the manual has `first` handled before `second`, which has the same key.
fn must_precede(stage: &Stage, first: &Row, second: &Row) -> bool {
    if (first.input, first.partition) == (second.input, second.partition) {
        return first.offset < second.offset;
    }
    // Its partition was then behind, and not caught up, whenever `second` was fetched.
    let was_waiting = first.readable <= second.written;
    // The gap in `docs/state.md`: a task that reads directly may run past a record that is out of place.
    let mut counts = stage.inputs[second.input].0.partitions..=MOST_PARTITIONS;
    let may_run_past = first.partition != second.partition
        && counts.any(|tasks| murmur2_place(&second.name(stage), tasks) == second.partition);
    was_waiting && !may_run_past && !second.value.is_null() && first.greatest < second.rank
}

/// Each key's records are numbered from 1, by one state, in an order that the manual allows.
pub fn keys_keep_order(stage: &Stage, pairs: &[(&Row, &Row)]) -> Result<(), String> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for (input, output) in pairs {
        by_key.entry(input.name(stage)).or_default().push((output.value["count"].as_i64(), *input));
    }
    for (key, mut handled) in by_key {
        handled.sort_by_key(|(count, _)| *count);
        if let Some((right, (count, row))) = (1..).zip(&handled).find(|(right, (count, _))| *count != Some(*right)) {
            return Err(format!("the key {key} has the count {count:?} in place of {right}, for {row:?}"));
        }
        // A redriven record comes out of turn.
        handled.retain(|(_, row)| !(stage.has_poison() && row.amount().is_some_and(is_poison)));
        for (place, (_, second)) in handled.iter().enumerate() {
            let mut later = handled[place + 1..].iter().map(|(_, row)| row);
            if let Some(first) = later.find(|first| must_precede(stage, first, second)) {
                return Err(format!("{second:?} was handled before {first:?}"));
            }
        }
    }
    Ok(())
}
