use crate::words::{self, bad, clock, decimal, number};
use crate::{CALLS, Clock, Host, Record, Result, misbehave, wasi};
use std::hint::black_box;
use std::sync::atomic::Ordering;

const LEVELS: [&str; 4] = ["debug", "info", "warn", "error"];
const INFO: crate::Level = 1;

pub struct Script<'a, H> {
    host: &'a mut H,
    input: &'a Record,
}

impl<'a, H: Host> Script<'a, H> {
    pub fn new(host: &'a mut H, input: &'a Record) -> Self {
        Self { host, input }
    }

    pub fn run(mut self, script: &[u8]) -> Result {
        let script = std::str::from_utf8(script).map_err(bad)?;
        let commands = words::split(script.strip_prefix('!').unwrap_or(script));
        commands.iter().try_for_each(|words| self.command(words))
    }

    fn command(&mut self, words: &[&str]) -> Result {
        match *words {
            ["drop"] => {}
            ["pass"] => self.emit(self.output(&[])?),
            ["emit", ref fields @ ..] => self.emit(self.output(fields)?),
            ["many", count, ref fields @ ..] => {
                for index in 0..number::<u32>(count)? {
                    let value = format!("value={index}");
                    self.emit(self.output(&[&[value.as_str()], fields].concat())?);
                }
            }
            ["echo"] => self.reply(Some(to_json(self.input).into()))?,
            ["calls"] => self.reply(Some(decimal(CALLS.load(Ordering::Relaxed))))?,

            ["fail"] => return Err("told to fail".into()),
            ["fail", ref text @ ..] => return Err(text.join(" ")),
            ["panic"] => panic!("told to panic"),
            ["panic", ref text @ ..] => panic!("{}", text.join(" ")),
            ["trap"] => misbehave::trap(),
            ["spin"] => misbehave::spin(),
            ["burn", millions] => misbehave::burn(number(millions)?),
            ["sleep", milliseconds] => wasi::sleep(number(milliseconds)?)?,
            ["exhaust-memory"] => misbehave::exhaust_memory(),
            ["exhaust-stack"] => _ = black_box(misbehave::recurse(black_box(0))),
            ["leak", mebibytes] => misbehave::leak(number(mebibytes)?),
            ["flood-output"] => loop {
                self.emit(self.output(&["value=size:65536"])?);
            },
            ["flood-log", lines] => {
                let line = "x".repeat(1024);
                (0..number::<u32>(lines)?).for_each(|_| self.host.log(INFO, &line));
            }

            ["log", level, ref text @ ..] => {
                let index = LEVELS.iter().position(|&name| name == level);
                self.host.log(index.ok_or(bad(level))?, &text.join(" "));
            }
            ["print", ref text @ ..] => wasi::write_line(1, &text.join(" "))?,
            ["eprint", ref text @ ..] => wasi::write_line(2, &text.join(" "))?,
            ["config", name] => self.reply(self.host.config(name).map(Vec::from))?,
            ["log-config", name] => {
                let value = self.host.config(name).unwrap_or_default();
                self.host.log(INFO, &format!("{name}={value}"));
            }

            ["get", key] => self.reply(self.host.get(&self.bytes(key)?))?,
            ["put", key, value] => self.host.put(&self.bytes(key)?, &self.bytes(value)?),
            ["delete", key] => self.host.delete(&self.bytes(key)?),
            ["scan", start, end, limit] => self.scan(start, end, number(limit)?)?,
            ["count"] => self.count(self.input.key.as_deref().unwrap_or_default())?,
            ["count", key] => self.count(&self.bytes(key)?)?,
            ["lookup", topic, key] => self.reply(self.host.look_up(topic, &self.bytes(key)?))?,

            ["now", name] => self.reply(self.host.now(clock(name)?).map(decimal))?,
            ["timer", name, key, at] => self.set_timer(clock(name)?, key, at)?,
            ["cancel", name, key] => self.host.cancel_timer(clock(name)?, &self.bytes(key)?),
            ["hold", ms] => self.host.hold_watermark(number(ms)?),
            _ => return Err(bad(words.join(" "))),
        }
        Ok(())
    }

    fn bytes(&self, word: &str) -> Result<Vec<u8>> {
        words::bytes(word, self.input)?.ok_or_else(|| bad(format_args!("{word} is null")))
    }

    fn output(&self, fields: &[&str]) -> Result<Record> {
        let input = self.input;
        let mut output = Record {
            key: input.key.clone(),
            value: input.value.clone(),
            headers: input.headers.clone(),
            ..Record::default()
        };
        let text = |word| String::from_utf8(self.bytes(word)?).map_err(bad);
        for field in fields {
            match field.split_once('=').ok_or_else(|| bad(field))? {
                ("topic", word) => output.topic = Some(text(word)?),
                ("partition", word) => output.partition = Some(number(&text(word)?)?),
                ("timestamp", word) => output.timestamp = Some(number(&text(word)?)?),
                ("key", word) => output.key = words::bytes(word, input)?,
                ("value", word) => output.value = words::bytes(word, input)?,
                ("header", header) => {
                    let (name, word) = header.split_once(':').ok_or_else(|| bad(field))?;
                    let value = words::bytes(word, input)?;
                    output.headers.push((name.into(), value));
                }
                _ => return Err(bad(field)),
            }
        }
        Ok(output)
    }

    fn emit(&mut self, mut output: Record) {
        if let (Some(prefix), Some(value)) = (self.host.config("PREFIX"), &mut output.value) {
            value.splice(..0, prefix.bytes());
        }
        if let Some(tag) = self.host.config("TAG") {
            output.headers.push(("tag".into(), Some(tag.into())));
        }
        self.host.emit(output);
    }

    fn reply(&mut self, value: Option<Vec<u8>>) -> Result {
        let output = self.output(&[])?;
        self.emit(Record { value, ..output });
        Ok(())
    }

    fn scan(&mut self, start: &str, end: &str, limit: u32) -> Result {
        let end = words::bytes(end, self.input)?;
        let entries = self.host.scan(&self.bytes(start)?, end.as_deref(), limit);
        let pairs = entries
            .into_iter()
            .map(|(key, value)| [key, value].join(&b'='));
        self.reply(Some(pairs.collect::<Vec<_>>().join(&b',')))
    }

    fn count(&mut self, key: &[u8]) -> Result {
        let before = self.host.get(key).unwrap_or_else(|| decimal(0));
        let count = decimal(number::<u64>(&String::from_utf8_lossy(&before))? + 1);
        self.host.put(key, &count);
        self.reply(Some(count))
    }

    fn set_timer(&self, clock: Clock, key: &str, at: &str) -> Result {
        let base = match clock {
            _ if !at.starts_with('+') => Some(0),
            Clock::Event => self.input.timestamp,
            Clock::Wall => self.host.now(clock),
        };
        let at = base.ok_or(bad("no time to add to"))? + number::<i64>(at)?;
        self.host.set_timer(clock, &self.bytes(key)?, at);
        Ok(())
    }
}

fn to_json(record: &Record) -> String {
    let or_null = |json: Option<String>| json.unwrap_or_else(|| "null".into());
    let hex = |bytes: &Option<Vec<u8>>| {
        let digits = |bytes: &Vec<u8>| -> String {
            bytes.iter().map(|byte| format!("{byte:02x}")).collect()
        };
        or_null(bytes.as_ref().map(digits).as_deref().map(quote))
    };
    let headers: Vec<_> = (record.headers.iter())
        .map(|(name, value)| format!(r#"{{"name":{},"value":{}}}"#, quote(name), hex(value)))
        .collect();
    format!(
        r#"{{"topic":{},"partition":{},"offset":{},"timestamp":{},"key":{},"value":{},"headers":[{}]}}"#,
        or_null(record.topic.as_deref().map(quote)),
        or_null(record.partition.map(|partition| partition.to_string())),
        record.offset,
        or_null(record.timestamp.map(|timestamp| timestamp.to_string())),
        hex(&record.key),
        hex(&record.value),
        headers.join(","),
    )
}

fn quote(text: &str) -> String {
    let escape = |character| match character {
        '"' | '\\' | ..' ' => format!("\\u{:04x}", character as u32),
        _ => String::from(character),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
