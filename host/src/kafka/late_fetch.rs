//! Spots replies to Fetch that librdkafka may misread.
//!
//! If a partition's leadership goes from one broker to another and back while a reply from the first
//! is on its way, librdkafka accepts the reply, though it has read on meanwhile. It skips what it has
//! seen, abort markers included, and so drops that producer's later, committed records as aborted.
//!
//! Leaders cannot be seen from here. But for that to happen, metadata must arrive and a later fetch
//! must be answered, both while the reply is on its way. Mostly that is harmless, and costs a refetch.

use std::time::Instant;

#[derive(Default)]
pub(super) struct LateFetches {
    metadata_came: Option<Instant>,
    /// When the youngest fetch that has been answered was sent.
    youngest_sent: Option<Instant>,
    suspected: bool,
}

impl LateFetches {
    pub fn note_metadata(&mut self, came: Instant) {
        self.metadata_came = Some(came);
    }

    /// Before librdkafka reads the reply.
    pub fn note_reply(&mut self, sent: Instant) {
        let sent = Some(sent);
        self.suspected |= sent < self.metadata_came && sent < self.youngest_sent;
        self.youngest_sent = self.youngest_sent.max(sent);
    }

    /// Whether there has been one since the last call.
    pub fn take(&mut self) -> bool {
        std::mem::take(&mut self.suspected)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Times are in milliseconds. The replies come in the order given, after the metadata.
    fn suspects(metadata_came: u64, sent: &[u64]) -> bool {
        let (mut fetches, start) = (LateFetches::default(), Instant::now());
        fetches.note_metadata(start + Duration::from_millis(metadata_came));
        sent.iter().for_each(|&sent| fetches.note_reply(start + Duration::from_millis(sent)));
        let suspected = fetches.take();
        assert!(!fetches.take());
        suspected
    }

    #[test]
    fn only_a_reply_that_both_metadata_and_a_later_fetch_overtook_is_suspect() {
        assert!(suspects(2, &[3, 1]));
        assert!(suspects(2, &[3, 1, 4]));
        assert!(!suspects(2, &[1, 3]));
        assert!(!suspects(0, &[3, 1]));
    }
}
