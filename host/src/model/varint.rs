//! Zigzag varints, as Kafka's records, Avro and a registry's message indexes have them.

pub fn put(buffer: &mut Vec<u8>, number: i64) {
    let mut zigzag = ((number << 1) ^ (number >> 63)) as u64;
    while zigzag >= 0x80 {
        buffer.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    buffer.push(zigzag as u8);
}

pub fn take(rest: &mut &[u8]) -> Option<i64> {
    let mut zigzag = 0u64;
    for shift in (0..64).step_by(7) {
        let byte = *rest.split_off_first()?;
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return (shift < 63 || byte < 2).then_some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    None
}
