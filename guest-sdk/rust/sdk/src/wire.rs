//! The primitives of the batch world's buffers. Input comes from the host, and is trusted.

pub const DONE: u8 = 0;
pub const OUTPUT: u8 = 1;
pub const FAILED: u8 = 2;
pub const STEPWISE: u32 = 1;

pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn array<const N: usize>(&mut self) -> [u8; N] {
        let (head, rest) = self.0.split_first_chunk().expect("a whole batch");
        self.0 = rest;
        *head
    }

    #[inline]
    pub fn u32(&mut self) -> u32 {
        u32::from_le_bytes(self.array())
    }

    #[inline]
    pub fn i32(&mut self) -> i32 {
        i32::from_le_bytes(self.array())
    }

    #[inline]
    pub fn i64(&mut self) -> i64 {
        i64::from_le_bytes(self.array())
    }

    #[inline]
    pub fn timestamp(&mut self) -> Option<i64> {
        Some(self.i64()).filter(|&timestamp| timestamp != i64::MIN)
    }

    #[inline]
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.i32()).ok()?;
        let (head, rest) = self.0.split_at(length);
        self.0 = rest;
        Some(head)
    }

    #[inline]
    pub fn text(&mut self) -> Option<&'a str> {
        self.bytes()
            .map(|bytes| std::str::from_utf8(bytes).expect("names in UTF-8"))
    }
}

#[inline]
pub fn put_bytes(buffer: &mut Vec<u8>, bytes: Option<&[u8]>) {
    // No slice on a 32-bit target is longer than `i32::MAX`.
    let length = bytes.map_or(-1, |bytes| bytes.len() as i32);
    buffer.extend_from_slice(&length.to_le_bytes());
    if let Some(bytes) = bytes {
        buffer.extend_from_slice(bytes);
    }
}
