//! The order in which a task takes the records of its inputs.

use std::time::Duration;

use super::guest::Environment;
use super::registry::SchemaError;
use crate::model::Record;

/// The input whose next record has the least key goes first, and of equals the first input. A record
/// with no time, or one ahead of the wall clock, goes at once: waiting would hold up all behind it.
pub fn merge_key(
    environment: &Environment,
    (topic, record): (&str, &Record),
    wall_ms: i64,
    patience: Duration,
) -> Result<i64, SchemaError> {
    let Environment { time, formats, .. } = environment;
    let (mut json, is_encoded) = (Vec::new(), time.field.is_some() && formats.parts(topic)[1]);
    let timestamp = match is_encoded.then(|| formats.decode(record, [false, true], &mut json, patience)) {
        None => time.timestamp_of(record),
        Some(Ok(decoded)) => time.timestamp_of(&decoded.view(record, &json)),
        Some(Err(SchemaError::Refused(reason))) => Err(reason),
        // Its time is not known yet. Letting it go first could give another answer than a replay does.
        Some(Err(error)) => return Err(error),
    };
    Ok(timestamp.ok().flatten().filter(|&time| time <= wall_ms).unwrap_or(i64::MIN))
}
