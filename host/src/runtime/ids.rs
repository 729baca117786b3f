//! Random ids.

/// Twelve hexadecimal digits.
pub fn new_id() -> String {
    hex::encode(&uuid::Uuid::new_v4().as_bytes()[..6])
}
