use super::{Combine, Side};
use crate::helper::{FOREIGN_KEY, Kind, Request, Shape};
use crate::{Emitter, Output, Record, Result, held};

/// Gives the key of the right row that a left row refers to, if any.
pub type ForeignKey = fn(&Record) -> Result<Option<Vec<u8>>>;

/// Joins two tables, each of the latest record by key. A change on either side emits the new result
/// of each left row that it touches, or a tombstone with that row's key if it no longer has one.
#[derive(Clone, Copy, Debug)]
pub struct TableJoin {
    shape: Shape,
    combine: Combine,
    foreign_key: Option<ForeignKey>,
}

impl TableJoin {
    /// A left row has a result while the right table has a row with its key. Panics if `name` has a slash.
    pub const fn inner(name: &'static str, combine: Combine) -> Self {
        Self {
            shape: Shape::new(Kind::InnerTables, name, [0; 2]),
            combine,
            foreign_key: None,
        }
    }

    /// As [`inner`](Self::inner), but a left row with no partner is combined with `None`.
    pub const fn left(name: &'static str, combine: Combine) -> Self {
        Self {
            shape: Shape::new(Kind::LeftTables, name, [0; 2]),
            combine,
            foreign_key: None,
        }
    }

    /// Joins by what a left row refers to, and not by its own key. It needs `tasks = 1`.
    pub const fn with_foreign_key(mut self, foreign_key: ForeignKey) -> Self {
        self.shape.flags |= FOREIGN_KEY;
        self.foreign_key = Some(foreign_key);
        self
    }

    /// Takes in a row of either side, or its tombstone.
    pub fn add(
        &self,
        side: Side,
        key: impl AsRef<[u8]>,
        record: &Record,
        out: &mut Emitter,
    ) -> Result {
        let refers_to = match self.foreign_key {
            Some(foreign_key) if side == Side::Left && record.value.is_some() => {
                foreign_key(record)?
            }
            _ => None,
        };
        let (key, row) = (key.as_ref(), held::encode(record));
        let add = Request {
            op: side.op(),
            key,
            extra: refers_to.as_deref(),
            value: Some(&row),
            ..Request::default()
        };
        for result in self.shape.call(add)?.items() {
            match result.first {
                Some(left) => (self.combine)(
                    &held::decode(left),
                    result.second.map(held::decode).as_ref(),
                    out,
                )?,
                None => _ = out.emit(Output::default().with_key(result.key)),
            }
        }
        Ok(())
    }
}
