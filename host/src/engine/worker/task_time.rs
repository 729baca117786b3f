//! Tells a stateful task's clock what its inputs now allow.

use super::progress::Progress;
use super::task::Running;
use crate::engine::services::Services;
use crate::kafka::Reader;
use crate::model::{Bound, InputFacts, Transform, holders_of, slowest};
use crate::runtime::now_ms;
use crate::state::InputClock;

/// Call between calls of the guest, with the shadow caught up.
pub fn update_event_time(
    progress: &mut Progress,
    running: &mut Running,
    transform: &Transform,
    reader: &dyn Reader,
    services: &Services,
) {
    let Progress { cursors, state: Some(state), fork, .. } = progress else {
        return;
    };
    let (rules, wall_ms) = (&transform.spec().time, now_ms());
    let (mut bounds, mut holders, mut clocks, mut to_blame) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (input, (cursor, feed)) in cursors.iter().zip(&mut running.feeds).enumerate() {
        let (partition, position) = (&cursor.partition, cursor.position());
        let writers =
            services.cluster.watermarks.progress(partition, &transform.inputs[&partition.topic].topic_id, position);
        // Silence alone is not enough: a leader that does not answer is silent too.
        let is_silent = feed.at_end_since.is_some_and(|since| since.elapsed().as_millis() as i64 > rules.idle_ms())
            && !reader.has_event(feed.stream);
        let end = services.monitor.end(partition).filter(|end| is_silent && end.offset <= position);
        let idle_as_of = end.filter(|_| reader.known_end(feed.stream) <= Some(position)).map(|end| end.as_of_ms);
        let greatest = cursor.checkpoint().time.greatest.max(state.greatest_timestamp(input));

        let first = bounds.len();
        feed.time.add_bounds(
            &InputFacts { writers: &writers, greatest, restamped: false, idle_as_of },
            rules,
            wall_ms,
            &mut bounds,
        );
        holders.extend(holders_of(partition, &writers));
        let own = &bounds[first..];
        // An input whose record waits for another input holds nothing back.
        let is_waiting = running.waiting.is_some() && reader.has_event(feed.stream);
        to_blame.extend(
            own.iter().map(|&bound| Bound { time: if is_waiting { Some(i64::MAX) } else { bound.time }, ..bound }),
        );
        clocks.push(match writers.is_empty() {
            true => InputClock::Records(greatest),
            false => InputClock::Watermark(Bound {
                time: own.iter().map(|bound| bound.time).min().flatten(),
                pushes: own.iter().any(|bound| bound.pushes),
                idle_as_of: None,
            }),
        });
    }
    let past_idle_inputs = running.idle_inputs.advance(&bounds, wall_ms, rules);
    for state in [state].into_iter().chain(fork.as_mut().and_then(|fork| fork.state.as_mut())) {
        state.follow(&clocks, rules.out_of_order_ms(), past_idle_inputs);
    }
    running.follows_writers = holders.iter().any(|holder| holder.writer.is_some());
    // With all idle, it is the next record of any that would move time.
    running.held_by = Some(holders.swap_remove(slowest(&to_blame).unwrap_or(0)));
}
