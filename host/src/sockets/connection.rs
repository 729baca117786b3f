//! One connection to a broker: it writes requests in order, and matches each with its reply.
//!
//! Its queues have no limit of their own. A client bounds what it has in flight.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, timeout, timeout_at};

use super::framing::{Decoder, Framer, read_reply};
use super::handshake::{Session, broken, misfit};
use super::options::Options;
use crate::kafka::{Error, Result};
use crate::protocol::{Abilities, Address, Call, Connection, OnAnswer, Reply, Request, Response, Unanswered};

/// Load balancers drop a quiet connection after four minutes or more, and tell neither side.
const MAX_IDLE: Duration = Duration::from_secs(180);
/// No client waits longer for a broker that is throttling it.
const MAX_THROTTLE: Duration = Duration::from_secs(300);

/// A request's claim to an answer. If it is dropped, as when its socket fails, that is the answer.
struct Awaited {
    on_answer: Option<OnAnswer>,
    was_sent: bool,
    /// Why the last socket failed.
    failure: Arc<Mutex<Error>>,
}

impl Awaited {
    fn answer(mut self, reply: Reply) {
        if let Some(on_answer) = self.on_answer.take() {
            on_answer(Ok(reply));
        }
    }
}

impl Drop for Awaited {
    fn drop(&mut self) {
        if let Some(on_answer) = self.on_answer.take() {
            let error = self.failure.lock().clone();
            on_answer(Err(Unanswered { error, was_sent: self.was_sent }));
        }
    }
}

type Queued = (Call, Awaited);

struct InFlight {
    decode: Decoder<Response>,
    /// How long the broker may hold it by design.
    wait: Duration,
    awaited: Awaited,
}

/// Once it is dropped, the socket closes when all that was sent has been answered.
pub struct BrokerConnection {
    queue: UnboundedSender<Queued>,
    failure: Arc<Mutex<Error>>,
}

impl Connection for BrokerConnection {
    fn send(&self, call: Call, on_answer: OnAnswer) {
        let awaited = Awaited { on_answer: Some(on_answer), was_sent: false, failure: self.failure.clone() };
        drop(self.queue.send((call, awaited)));
    }
}

pub fn open(address: Address, options: Arc<Options>, codecs: Handle) -> (BrokerConnection, impl Future<Output = ()>) {
    let (sender, mut queue) = unbounded_channel();
    let failure = Arc::new(Mutex::new(Error::unavailable(format!("the broker at {address}: no answer"))));
    let connection = BrokerConnection { queue: sender, failure: failure.clone() };
    let serve = async move {
        // Call it where an error arises, so that the requests that are dropped on its way up can name it.
        let fail = |error: Error| {
            tracing::debug!("the broker at {address}: {error}");
            *failure.lock() = Error::new(error.cause, format!("the broker at {address}: {error}"));
        };
        while let Some(first) = queue.recv().await {
            // Boxed, so that a connection that is not open takes little memory.
            if Box::pin(converse(&address, (&options, &codecs), first, &mut queue, &fail)).await.is_err() {
                // They have waited as long as those in flight. A retry that comes of this gets a new socket.
                drop((0..queue.len()).filter_map(|_| queue.try_recv().ok()).collect::<Vec<_>>());
            }
        }
    };
    (connection, serve)
}

/// Serves one socket until it fails, is idle, or is due to sign in again.
async fn converse(
    address: &Address,
    (options, codecs): (&Options, &Handle),
    first: Queued,
    queue: &mut UnboundedReceiver<Queued>,
    fail: &impl Fn(Error),
) -> Result<(), ()> {
    let opened = timeout(options.setup_timeout, Session::open(address, options)).await;
    let Session { socket, framer, abilities, renew_at, .. } =
        opened.unwrap_or_else(|_| Err(Error::unavailable("connecting timed out"))).map_err(fail)?;
    let ((incoming, outgoing), (sent, in_flight)) = (tokio::io::split(socket), unbounded_channel());
    let writing = write_requests(outgoing, framer, renew_at, (first, queue), sent, codecs, fail);
    tokio::try_join!(writing, read_replies(incoming, options.request_timeout, abilities, in_flight, codecs, fail))
        .map(drop)
}

async fn write_requests(
    mut socket: impl AsyncWrite + Unpin,
    mut framer: Framer,
    renew_at: Option<Instant>,
    (first, queue): (Queued, &mut UnboundedReceiver<Queued>),
    sent: UnboundedSender<InFlight>,
    codecs: &Handle,
    fail: &impl Fn(Error),
) -> Result<(), ()> {
    let mut next = Some(first);
    while let Some((Call { request, is_heavy, versions }, mut awaited)) = next.take() {
        let request = match is_heavy {
            true => codecs.spawn_blocking(request).await.map_err(|error| fail(misfit(error.into())))?,
            false => request(),
        };
        let wait =
            Duration::from_millis(if let Request::Fetch(fetch) = &request { fetch.max_wait_ms as u64 } else { 0 });
        let (frame, decode) = framer.frame_any(request, versions).map_err(misfit).map_err(fail)?;
        // Before the first byte: from then on the request may take effect, and the reply's time-out covers the write.
        awaited.was_sent = true;
        drop(sent.send(InFlight { decode, wait, awaited }));
        socket.write_all(&frame).await.map_err(broken).map_err(fail)?;
        drop(frame);
        let until = renew_at.into_iter().fold(Instant::now() + MAX_IDLE, Instant::min);
        if Instant::now() < until {
            next = timeout_at(until, queue.recv()).await.ok().flatten();
        }
    }
    Ok(())
}

fn has_records(response: &Response) -> bool {
    let Response::Fetch(fetch) = response else {
        return false;
    };
    let mut partitions = fetch.responses.iter().flat_map(|topic| &topic.partitions);
    partitions.any(|partition| partition.records.as_ref().is_some_and(|records| !records.is_empty()))
}

async fn read_replies(
    socket: impl AsyncRead + Unpin,
    request_timeout: Duration,
    abilities: Abilities,
    mut in_flight: UnboundedReceiver<InFlight>,
    codecs: &Handle,
    fail: &impl Fn(Error),
) -> Result<(), ()> {
    let (mut socket, mut muted_until) = (BufReader::with_capacity(1024, socket), Instant::now());
    loop {
        let next = tokio::select! {
            biased;
            next = in_flight.recv() => Ok(next),
            // So that the next request does not go into a socket that the broker has closed, and count as sent.
            _ = socket.fill_buf() => Err(broken(std::io::ErrorKind::UnexpectedEof.into())),
        };
        let Some(InFlight { decode, wait, awaited }) = next.map_err(fail)? else {
            return Ok(());
        };
        let patience = muted_until.saturating_duration_since(Instant::now()) + wait + request_timeout;
        let reply = read_reply(&mut socket, patience, request_timeout).await.map_err(broken).map_err(fail)?;
        let response = decode(reply).map_err(misfit).map_err(fail)?;
        // The broker reads no more of this connection for so long (KIP-219).
        muted_until = Instant::now() + response.throttle().min(MAX_THROTTLE);
        let is_heavy = has_records(&response);
        let answer = move || awaited.answer(Reply { response, abilities });
        if is_heavy { drop(codecs.spawn_blocking(answer)) } else { answer() }
    }
}
