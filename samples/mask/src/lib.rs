//! Replaces the value of the JSON field `FIELD` with `"***"`, and leaves every other byte alone.
//! A record that lacks the field fails, unless `MISSING` is `pass`: it may hold the value under another name.

use ichido_sdk::json::{self, Masked};
use ichido_sdk::{Emitter, Record, Result, config};

#[cfg(test)]
mod tests;

ichido_sdk::export!(mask, init = init);

const STARS: &str = r#""***""#;

struct Settings {
    field: &'static str,
    /// The field's path in Kafka Connect's `{"schema", "payload"}` envelope.
    in_envelope: String,
    /// Whether the path may fit the envelope's own members, and so be found outside the payload.
    fits_envelope: bool,
    passes_missing: bool,
}

fn settings() -> Result<&'static Settings> {
    config::cached(|| {
        let field = config::require("FIELD")?;
        if field.is_empty() || field.trim() != field {
            return Err("FIELD is empty, or has white space around it".into());
        }
        let (in_envelope, first_name) = match field.strip_prefix('/') {
            Some(rest) => (format!("/payload{field}"), rest.split('/').next()),
            None => (format!("payload.{field}"), field.split('.').next()),
        };
        Ok(Settings {
            field,
            in_envelope,
            fits_envelope: matches!(first_name, Some("schema" | "payload")),
            passes_missing: match config::get("MISSING").unwrap_or("fail") {
                "fail" => false,
                "pass" => true,
                _ => return Err("MISSING must be fail or pass".into()),
            },
        })
    })
}

fn init() -> Result {
    settings().map(drop)
}

fn mask(record: &Record, out: &mut Emitter) -> Result {
    let masked = match record.value {
        Some(_) => mask_value(record.text()?, settings()?)?,
        None => None,
    };
    match &masked {
        Some(masked) => out.emit(record.to_output().with_value(masked)),
        None => out.emit(record.to_output()),
    };
    Ok(())
}

fn mask_value(value: &str, settings: &Settings) -> Result<Option<String>> {
    let mut masked = json::mask(value, settings.field, STARS)?;
    if (masked.is_missing || settings.fits_envelope) && is_envelope(value)? {
        let value = masked.object.as_deref().unwrap_or(value);
        let inner = json::mask(value, &settings.in_envelope, STARS)?;
        masked = Masked {
            object: inner.object.or(masked.object),
            is_missing: masked.is_missing && inner.is_missing,
        };
    }
    if masked.is_missing && !settings.passes_missing {
        let field = settings.field;
        return Err(format!("the field {field} is missing; MISSING=pass allows that").into());
    }
    Ok(masked.object)
}

fn is_envelope(value: &str) -> Result<bool> {
    Ok(json::get(value, "schema")?.is_some() && json::get(value, "payload")?.is_some())
}
