//! Where replies wait for the client that asked.

use std::sync::Arc;

use parking_lot::Mutex;

use super::network::{Answer, OnAnswer, Unanswered};
use crate::kafka::Error;
use crate::runtime::{Instant, Wakeup};

/// It holds at most one item for each request in flight.
pub struct Mailbox<T> {
    items: Arc<Mutex<Vec<T>>>,
    wakeup: Arc<Wakeup>,
}

impl<T> Mailbox<T> {
    pub fn new(wakeup: &Arc<Wakeup>) -> Self {
        Self { items: Arc::default(), wakeup: wakeup.clone() }
    }

    pub fn sender(&self) -> impl FnOnce(T) + use<T> {
        let (items, wakeup) = (self.items.clone(), self.wakeup.clone());
        move |item| {
            items.lock().push(item);
            wakeup.wake();
        }
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut *self.items.lock())
    }
}

/// Sends one request, and waits for its answer.
pub fn wait_for(deadline: Instant, send: impl FnOnce(OnAnswer)) -> Answer {
    let wakeup = Arc::new(Wakeup::default());
    let mailbox = Mailbox::new(&wakeup);
    send(Box::new(mailbox.sender()));
    loop {
        if let Some(answer) = mailbox.take().pop() {
            return answer;
        } else if Instant::now() >= deadline {
            return Err(Unanswered { error: Error::unavailable("Kafka did not answer"), was_sent: true });
        }
        wakeup.wait(deadline.saturating_duration_since(Instant::now()));
    }
}
