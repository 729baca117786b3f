//! Splits a script into commands and words, and says what a word stands for.

use crate::{Clock, Record, Result};
use std::str::FromStr;

/// Words keep their quotes, which tell `"null"` from `null`.
pub fn split(script: &str) -> Vec<Vec<&str>> {
    let commands = split_outside_quotes(script, ';').into_iter();
    let commands = commands.map(|command| split_outside_quotes(command, ' '));
    commands.filter(|words| !words.is_empty()).collect()
}

fn split_outside_quotes(text: &str, separator: char) -> Vec<&str> {
    let mut quoted = false;
    let parts = text.split(|character| {
        quoted ^= character == '"';
        !quoted && character == separator
    });
    parts.filter(|part| !part.is_empty()).collect()
}

pub fn bad(what: impl std::fmt::Display) -> String {
    format!("bad script: {what}")
}

pub fn number<T: FromStr>(word: &str) -> Result<T> {
    let parsed = word.parse();
    parsed.map_err(|_| bad(format_args!("{word} is not a number")))
}

pub fn clock(word: &str) -> Result<Clock> {
    match word {
        "event" => Ok(Clock::Event),
        "wall" => Ok(Clock::Wall),
        _ => Err(bad(format_args!("{word} is not a clock"))),
    }
}

pub fn bytes(word: &str, input: &Record) -> Result<Option<Vec<u8>>> {
    if let Some(quoted) = word.strip_prefix('"').and_then(|w| w.strip_suffix('"')) {
        return Ok(Some(quoted.into()));
    }
    Ok(match (word, word.split_once(':')) {
        ("null", _) => None,
        ("$key", _) => input.key.clone(),
        ("$value", _) => input.value.clone(),
        ("$topic", _) => input.topic.clone().map(Vec::from),
        ("$partition", _) => input.partition.map(decimal),
        ("$offset", _) => Some(decimal(input.offset)),
        ("$timestamp", _) => input.timestamp.map(decimal),
        (_, Some(("hex", digits))) => Some(from_hex(digits).ok_or_else(|| bad(word))?),
        (_, Some(("size", size))) => Some(vec![b'x'; number(size)?]),
        (_, Some(("noise", size))) => Some(noise(number(size)?)),
        _ => Some(word.into()),
    })
}

pub fn decimal(number: impl ToString) -> Vec<u8> {
    number.to_string().into()
}

fn from_hex(digits: &str) -> Option<Vec<u8>> {
    let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    (0..digits.len()).step_by(2).map(byte).collect()
}

fn noise(size: usize) -> Vec<u8> {
    let states = std::iter::successors(Some(1), |&state| Some(scramble(state)));
    states.take(size).map(|state| (state >> 32) as u8).collect()
}

/// One round of xorshift.
pub fn scramble(mut state: u64) -> u64 {
    state ^= state << 13;
    state ^= state >> 7;
    state ^ (state << 17)
}
