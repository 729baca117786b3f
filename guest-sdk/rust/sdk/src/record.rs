use crate::wire::Reader;
use crate::{Output, Result};
use std::fmt;

/// An input record, borrowed from the batch that it came in.
///
/// `None` is Kafka's null, which differs from empty: a null value is a tombstone.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Record<'a> {
    /// The input topic that it came from.
    pub topic: &'a str,
    /// Its partition of that topic.
    pub partition: i32,
    /// Its place in that partition.
    pub offset: i64,
    /// Milliseconds since the Unix epoch.
    pub timestamp: Option<i64>,
    /// Its key, or the field that the deployment names in `key_by`.
    pub key: Option<&'a [u8]>,
    /// Its value.
    pub value: Option<&'a [u8]>,
    /// Its headers.
    pub headers: Headers<'a>,
}

impl<'a> Record<'a> {
    /// An output with this record's key, value and headers.
    #[inline]
    pub fn to_output(&self) -> Output<'a> {
        Output {
            key: self.key,
            value: self.value,
            headers: self.headers,
            ..Output::default()
        }
    }

    /// The timestamp. Fails if there is none.
    pub fn time(&self) -> Result<i64> {
        Ok(self.timestamp.ok_or("the record has no timestamp")?)
    }

    /// The value as text. Fails if it is null or not UTF-8.
    pub fn text(&self) -> Result<&'a str> {
        let value = self.value.ok_or("the value is null")?;
        std::str::from_utf8(value).map_err(|why| format!("the value is not UTF-8: {why}").into())
    }

    /// The value parsed as JSON. Fails if it is null or does not fit `T`.
    #[cfg(feature = "serde")]
    pub fn json<T: serde::Deserialize<'a>>(&self) -> Result<T> {
        serde_json::from_str(self.text()?)
            .map_err(|why| format!("the value is not the expected JSON: {why}").into())
    }
}

/// One header of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    /// Its name, which other headers of the record may share.
    pub name: &'a str,
    /// Its value.
    pub value: Option<&'a [u8]>,
}

/// A record's headers, in order. They are decoded only when looked at.
#[derive(Clone, Copy, Default)]
pub struct Headers<'a> {
    pub(crate) count: u32,
    pub(crate) encoded: &'a [u8],
}

impl<'a> Headers<'a> {
    #[inline]
    pub(crate) fn read(reader: &mut Reader<'a>) -> Self {
        let count = reader.u32();
        let start = reader.0;
        for _ in 0..count {
            reader.bytes();
            reader.bytes();
        }
        let encoded = &start[..start.len() - reader.0.len()];
        Self { count, encoded }
    }

    /// Each header, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Header<'a>> + use<'a> {
        let mut reader = Reader(self.encoded);
        (0..self.count).map(move |_| Header {
            name: reader.text().unwrap_or_default(),
            value: reader.bytes(),
        })
    }

    /// The value of the last header with this name; `None` if there is none, or it is null.
    pub fn get(&self, name: &str) -> Option<&'a [u8]> {
        self.iter().filter(|h| h.name == name).last()?.value
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.count as usize
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}

impl fmt::Debug for Headers<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}
