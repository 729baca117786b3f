//! Where a change stands in the order in which PostgreSQL committed.

use ichido_sdk::{Result, json};

#[derive(Clone, Copy)]
pub struct Position {
    /// Where the transaction before this one ended in the log; 0 if Debezium has seen none.
    pub last_commit: u64,
    /// Where the change is in the log; 0 for a row of an incremental snapshot, which may have no place.
    pub lsn: u64,
    /// 0 if it is not given.
    pub transaction: u64,
}

impl Position {
    /// From a change's `source`. Only a snapshot's row may lack a position.
    pub fn read(source: &str, is_snapshot: bool) -> Result<Self> {
        let number = |name| json::get(source, name).map(|found| found?.parse::<u64>().ok());
        let sequence = json::get(source, "sequence")?.map(json::text);
        let (last_commit, lsn) = match (sequence.as_deref().and_then(last_commit), number("lsn")?) {
            (Some(last_commit), Some(lsn)) => (last_commit, lsn),
            (_, lsn) if is_snapshot => (0, lsn.unwrap_or(0)),
            _ => return Err("the change lacks a valid source.sequence or source.lsn".into()),
        };
        Ok(Self {
            last_commit,
            lsn,
            transaction: number("txId")?.unwrap_or(0),
        })
    }

    /// The LSN alone does not say: an INSERT is logged before it waits for another's DELETE of its key.
    pub fn is_past(self, other: Self) -> bool {
        // When Debezium restarts within a transaction, it may give the rest another last commit.
        if self.transaction != 0 && self.transaction == other.transaction {
            return self.lsn > other.lsn;
        }
        (self.last_commit, self.lsn) > (other.last_commit, other.lsn)
    }
}

/// From a sequence such as `["24023120","24023176"]`, whose first part may be null.
fn last_commit(sequence: &str) -> Option<u64> {
    let [first, _]: [Option<&str>; 2] = serde_json::from_str(sequence).ok()?;
    first.map_or(Some(0), |digits| digits.parse().ok())
}
