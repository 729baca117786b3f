//! The network under the host's real reader and producer. A broker answers a connection's requests in turn.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::network::{deliver_late, meet_host_faults, travel_time};
use super::whole::BROKER;
use crate::faults::{self, some_time};
use crate::kafka::Error;
use crate::protocol::{Abilities, Address, Call, Connection, Network, OnAnswer, Reply, Request, Unanswered};
use crate::runtime::{self, HostId};

pub struct ModelNetwork(pub HostId);

impl Network for ModelNetwork {
    fn connection(&self, address: &Address) -> Arc<dyn Connection> {
        Arc::new(ModelConnection { host: self.0, node: address.port.into(), queue: Arc::default() })
    }

    fn after(&self, pause: Duration, work: Box<dyn FnOnce() + Send>) {
        runtime::after(pause, work);
    }
}

struct Sent {
    request: Request,
    version: i16,
    on_answer: OnAnswer,
}

#[derive(Clone)]
struct ModelConnection {
    host: HostId,
    node: i32,
    /// The first is being served.
    queue: Arc<Mutex<VecDeque<Sent>>>,
}

impl Connection for ModelConnection {
    fn send(&self, call: Call, on_answer: OnAnswer) {
        let sent = Sent { request: (call.request)(), version: *call.versions.end(), on_answer };
        if !matches!(sent.request, Request::Fetch(_) | Request::Metadata(_)) {
            meet_host_faults();
        }
        let mut queue = self.queue.lock();
        queue.push_back(sent);
        if queue.len() == 1 {
            self.then(travel_time(), Self::arrive);
        }
    }
}

impl ModelConnection {
    fn then(&self, pause: Duration, step: impl FnOnce(&Self) + 'static) {
        let connection = self.clone();
        runtime::after(pause, move || runtime::on_behalf_of(connection.host, || step(&connection)));
    }

    fn first(&self) -> (Request, i16) {
        self.queue.lock().front().map(|sent| (sent.request.clone(), sent.version)).expect("one is being served")
    }

    fn arrive(&self) {
        let ((request, version), node) = (self.first(), self.node);
        if runtime::elapsed() < faults::connection(self.host).cut_off_until {
            return self.break_off();
        }
        let weight = if matches!(request, Request::Fetch(_) | Request::Metadata(_)) { 0.1 } else { 0.5 };
        match faults::strikes(weight).then(|| fastrand::u8(..5)) {
            Some(0) => {
                faults::count("a request is lost");
                self.break_off();
            }
            Some(1) => {
                faults::count("an answer is lost");
                // Those behind it may have been read too.
                let queue = self.queue.lock();
                for sent in queue.iter().take(fastrand::usize(1..=queue.len())) {
                    BROKER.with_borrow_mut(|broker| broker.answer(node, &sent.request, sent.version));
                }
                self.break_off();
            }
            Some(2 | 3) if let Request::EndTxn(commit) = request => {
                faults::count("a commit arrives in a later transaction");
                BROKER.with_borrow_mut(|broker| broker.stray_commits.push((commit, version)));
                self.break_off();
            }
            Some(2) => {
                faults::count("a request arrives after its time-out");
                deliver_late(some_time(20, 15_000), move |broker| broker.answer(node, &request, version));
                self.break_off();
            }
            Some(3) => {
                faults::count("a request is slow");
                self.then(some_time(10, 2000), |connection| connection.serve(travel_time()));
            }
            Some(_) => {
                faults::count("an answer is slow");
                self.serve(some_time(10, 2000));
            }
            None => self.hold(request),
        }
    }

    /// A fetch waits for records, and for as long as the host's fetches are late.
    fn hold(&self, request: Request) {
        let Request::Fetch(fetch) = request else {
            return self.serve(travel_time());
        };
        let (late, is_catalog) = (faults::connection(self.host), fetch.topics[0].topic.ends_with(".catalog"));
        let connection = self.clone();
        let go_on = move || {
            let late = faults::connection(connection.host);
            let until = if is_catalog { late.catalog_late_until } else { late.fetches_late_until };
            let pause = until.max(late.cut_off_until).saturating_sub(runtime::elapsed());
            connection.then(pause, |connection| connection.serve(some_time(1, 10)));
        };
        let waiter = Rc::new(Cell::new(Some(Box::new(go_on) as Box<dyn FnOnce()>)));
        let must_wait = !late.has_crashed && BROKER.with_borrow_mut(|broker| broker.watch(self.node, &fetch, &waiter));
        let wait = Duration::from_millis(if must_wait { fetch.max_wait_ms as u64 } else { 0 });
        runtime::after(wait, move || waiter.take().into_iter().for_each(|go_on| go_on()));
    }

    fn serve(&self, way_back: Duration) {
        let (request, version) = self.first();
        let (response, has_transactions_v2) =
            BROKER.with_borrow_mut(|broker| (broker.answer(self.node, &request, version), broker.has_transactions_v2));
        self.then(way_back, move |connection| {
            let mut queue = connection.queue.lock();
            let sent = queue.pop_front().expect("it is being served");
            if !queue.is_empty() {
                connection.then(response.throttle(), Self::arrive);
            }
            drop(queue);
            (sent.on_answer)(Ok(Reply {
                response,
                abilities: Abilities { has_transactions_v2, is_suspect_release: false },
            }));
        });
    }

    /// A connection that breaks gives an error at once, and one that hangs after seconds.
    fn break_off(&self) {
        self.then(some_time(5, 3000), |connection| {
            let unanswered = std::mem::take(&mut *connection.queue.lock());
            for sent in unanswered {
                (sent.on_answer)(Err(Unanswered {
                    error: Error::unavailable("the request timed out"),
                    was_sent: true,
                }));
            }
        });
    }
}
