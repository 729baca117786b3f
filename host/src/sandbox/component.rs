//! Components, on the per-record worlds or the batch world.

use std::time::{Duration, Instant};

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{
    Component, ComponentExportIndex, ComponentNamedList, ComponentType, InstancePre, Lift, Linker, Lower, TypedFunc,
};
use wasmtime::error::Context as _;
use wasmtime::{Store, StoreContextMut, bail};

use super::context::{Context, limited_store};
use super::instance::{Guest, InitFailed, NO_TIMER_HANDLER};
use super::wasi_p2::{self, Data};
use super::{Abi, Batch, Level, RawOutput, wire};
use crate::record::{Header, Record};
use crate::state::{Clock, Timer};

/// After this long, the rest of a batch is left for the next call, and a fresh time limit.
const TIME_SLICE: Duration = Duration::from_millis(20);

pub fn interface(name: &str) -> String {
    format!("ichido:transform/{name}@0.1.0")
}

#[derive(ComponentType, Lift, Lower)]
#[component(record)]
struct WitHeader {
    name: String,
    value: Option<Vec<u8>>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct WitInput {
    topic: String,
    partition: i32,
    offset: i64,
    timestamp: Option<i64>,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Vec<WitHeader>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
struct WitOutput {
    topic: Option<String>,
    partition: Option<i32>,
    timestamp: Option<i64>,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Vec<WitHeader>,
}

#[derive(Clone, Copy, ComponentType, Lift, Lower)]
#[component(enum)]
#[repr(u8)]
enum WitClock {
    #[component(name = "event-time")]
    Event,
    #[component(name = "wall-time")]
    Wall,
}

impl From<WitClock> for Clock {
    fn from(clock: WitClock) -> Self {
        [Self::Event, Self::Wall][clock as usize]
    }
}

#[derive(Clone, Copy, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
#[allow(dead_code, reason = "wasmtime makes the variants from their numbers")]
enum WitLevel {
    #[component(name = "debug")]
    Debug,
    #[component(name = "info")]
    Info,
    #[component(name = "warn")]
    Warn,
    #[component(name = "error")]
    Error,
}

type Bytes = Vec<u8>;
type Outputs = (Result<Vec<WitOutput>, String>,);
type TimerArguments = (i32, WitClock, Bytes, i64);
type Host<'a> = StoreContextMut<'a, Data>;

fn context<'a>(host: &'a mut Host) -> &'a mut Context {
    &mut host.data_mut().context
}

fn add_imports(linker: &mut Linker<Data>) -> wasmtime::Result<()> {
    linker
        .instance(&interface("config"))?
        .func_wrap("get", |mut host: Host, (name,): (String,)| Ok((context(&mut host).config(&name),)))?;
    linker.instance(&interface("log"))?.func_wrap("write", |mut host: Host, (level, text): (WitLevel, String)| {
        context(&mut host).log.write(Level::from_index(level as u32).unwrap_or(Level::Error), text.as_bytes());
        Ok(())
    })?;
    linker.instance(&interface("tables"))?.func_wrap("get", |mut host: Host, (topic, key): (String, Bytes)| {
        Ok((context(&mut host).look_up(&topic, &key)?.map(|value| value.to_vec()),))
    })?;
    linker
        .instance(&interface("batch-control"))?
        .func_wrap("proceed", |mut host: Host, (failed,): (bool,)| Ok((context(&mut host).proceed(failed)?,)))?;

    let mut state = linker.instance(&interface("state"))?;
    state.func_wrap("get", |mut host: Host, (key,): (Bytes,)| {
        Ok((context(&mut host).get(&key)?.map(|value| value.to_vec()),))
    })?;
    state
        .func_wrap("put", |mut host: Host, (key, value): (Bytes, Bytes)| context(&mut host).put(&key, Some(&value)))?;
    state.func_wrap("delete", |mut host: Host, (key,): (Bytes,)| context(&mut host).put(&key, None))?;
    state.func_wrap("scan", |mut host: Host, (start, end, limit): (Bytes, Option<Bytes>, u32)| {
        Ok((context(&mut host).scan(&start, end.as_deref(), limit)?,))
    })?;

    let mut timers = linker.instance(&interface("timers"))?;
    timers.func_wrap("now", |mut host: Host, (clock,): (WitClock,)| Ok((context(&mut host).now(clock.into())?,)))?;
    timers.func_wrap("set", |mut host: Host, (clock, key, at): (WitClock, Bytes, i64)| {
        context(&mut host).set_timer(clock.into(), &key, Some(at))
    })?;
    timers.func_wrap("hold-watermark", |mut host: Host, (ms,): (i64,)| context(&mut host).hold_watermark(ms))?;
    timers.func_wrap("cancel", |mut host: Host, (clock, key): (WitClock, Bytes)| {
        context(&mut host).set_timer(clock.into(), &key, None)
    })
}

pub struct Linked {
    pre: InstancePre<Data>,
    init: Option<ComponentExportIndex>,
    process: Option<ComponentExportIndex>,
    process_batch: Option<ComponentExportIndex>,
    on_timer: Option<ComponentExportIndex>,
    on_batch_timer: Option<ComponentExportIndex>,
}

pub fn link(component: &Component) -> wasmtime::Result<(Linked, Abi)> {
    let mut linker = Linker::new(component.engine());
    wasi_p2::add_imports(&mut linker)?;
    add_imports(&mut linker)?;
    let pre = linker.instantiate_pre(component).context("it needs an import that Ichido does not provide")?;
    let linked = Linked {
        init: find::<(), (Result<(), String>,)>(&pre, "initializer", "init")?,
        process: find::<(WitInput,), Outputs>(&pre, "processor", "process")?,
        process_batch: find::<(Bytes,), (Bytes,)>(&pre, "batch-processor", "process-batch")?,
        on_timer: find::<TimerArguments, Outputs>(&pre, "timer-handler", "on-timer")?,
        on_batch_timer: find::<TimerArguments, (Bytes,)>(&pre, "batch-timer-handler", "on-timer")?,
        pre,
    };
    match (&linked.process_batch, &linked.process) {
        (Some(_), _) => Ok((linked, Abi::Batch)),
        (None, Some(_)) => Ok((linked, Abi::Record)),
        (None, None) => bail!("it does not export {} or {}", interface("processor"), interface("batch-processor")),
    }
}

/// Finds an optional interface's function, and checks its type without running any of the guest.
fn find<P: ComponentNamedList + Lower, R: ComponentNamedList + Lift>(
    pre: &InstancePre<Data>,
    interface_name: &str,
    function: &str,
) -> wasmtime::Result<Option<ComponentExportIndex>> {
    let name = interface(interface_name);
    let Some(exported) = pre.component().get_export_index(None, &name) else {
        return Ok(None);
    };
    let Some((ComponentItem::ComponentFunc(found), index)) = pre.component().get_export(Some(&exported), function)
    else {
        bail!("its export {name} has no function {function}");
    };
    found
        .typecheck::<P, R>(&pre.instance_type())
        .with_context(|| format!("its export {name}#{function} has the wrong signature"))?;
    Ok(Some(index))
}

struct Running {
    store: Store<Data>,
    process: Option<TypedFunc<(WitInput,), Outputs>>,
    process_batch: Option<TypedFunc<(Bytes,), (Bytes,)>>,
    on_timer: Option<TypedFunc<TimerArguments, Outputs>>,
    on_batch_timer: Option<TypedFunc<TimerArguments, (Bytes,)>>,
}

pub fn start(linked: &Linked, context: Context) -> wasmtime::Result<Box<dyn Guest>> {
    let mut store = limited_store(linked.pre.engine(), Data::new(context));
    let instance = linked.pre.instantiate(&mut store)?;
    macro_rules! typed {
        ($export:ident) => {
            linked.$export.map(|index| instance.get_typed_func(&mut store, index)).transpose()?
        };
    }
    let init: Option<TypedFunc<(), (Result<(), String>,)>> = typed!(init);
    if let Some(init) = init {
        init.call(&mut store, ())?.0.map_err(InitFailed)?;
    }
    Ok(Box::new(Running {
        process: typed!(process),
        process_batch: typed!(process_batch),
        on_timer: typed!(on_timer),
        on_batch_timer: typed!(on_batch_timer),
        store,
    }))
}

impl Guest for Running {
    fn context(&mut self) -> Option<&mut Context> {
        Some(&mut self.store.data_mut().context)
    }

    fn process(&mut self, batch: &Batch, results: &mut Vec<u8>) -> wasmtime::Result<()> {
        if let Some(process_batch) = &self.process_batch {
            let mut input = Vec::new();
            wire::put_batch(&mut input, batch, self.store.data().context.state.is_some());
            (*results,) = process_batch.call(&mut self.store, (input,))?;
            return wire::check_result_size(results.len());
        }
        let process = self.process.as_ref().context("the module has no processor")?;
        let began = Instant::now();
        for record in batch.records {
            let (outputs,) = process.call(&mut self.store, (wit_input(batch, record),))?;
            put_result(results, &outputs)?;
            if began.elapsed() > TIME_SLICE || !self.store.data_mut().context.proceed(outputs.is_err())? {
                break;
            }
        }
        Ok(())
    }

    fn on_timer(&mut self, partition: i32, timer: &Timer, results: &mut Vec<u8>) -> wasmtime::Result<()> {
        let arguments =
            (partition, [WitClock::Event, WitClock::Wall][timer.clock as usize], timer.key.clone(), timer.at);
        match (&self.on_batch_timer, &self.on_timer) {
            (Some(on_timer), _) => (*results,) = on_timer.call(&mut self.store, arguments)?,
            (None, Some(on_timer)) => put_result(results, &on_timer.call(&mut self.store, arguments)?.0)?,
            (None, None) => wire::put_failed(results, NO_TIMER_HANDLER),
        }
        wire::check_result_size(results.len())
    }
}

fn wit_input(batch: &Batch, record: &Record) -> WitInput {
    let headers = record
        .headers
        .iter()
        .map(|header| WitHeader { name: header.name.clone().into_owned(), value: header.value.map(Vec::from) });
    WitInput {
        topic: batch.topic.to_owned(),
        partition: batch.partition,
        offset: record.offset,
        timestamp: record.timestamp,
        key: record.key.map(Vec::from),
        value: record.value.map(Vec::from),
        headers: headers.collect(),
    }
}

fn put_result(results: &mut Vec<u8>, result: &Result<Vec<WitOutput>, String>) -> wasmtime::Result<()> {
    for output in result.iter().flatten() {
        let headers = output
            .headers
            .iter()
            .map(|header| Header { name: header.name.as_str().into(), value: header.value.as_deref() });
        // The least values mean none in the encoding; their neighbours are refused as they should be.
        let record = Record {
            offset: 0,
            timestamp: output.timestamp.map(|time| time.max(i64::MIN + 1)),
            key: output.key.as_deref(),
            value: output.value.as_deref(),
            headers: headers.collect(),
        };
        let partition = output.partition.map(|number| number.max(i32::MIN + 1));
        wire::put_output(results, &RawOutput { topic: output.topic.as_deref().map(str::as_bytes), partition, record })?;
    }
    match result {
        Ok(_) => wire::put_done(results),
        Err(message) => wire::put_failed(results, message),
    }
    wire::check_result_size(results.len())
}
