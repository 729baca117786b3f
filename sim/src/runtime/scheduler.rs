//! Runs coroutines one at a time, in the order of the virtual times at which they wake.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

const STACK_BYTES: usize = 512 * 1024;
/// A thread that reads the clock this often without sleeping would never sleep.
const SPIN_TICKS: u32 = 1_000_000;
/// How late a thread may wake, which is what varies the interleaving.
const JITTER_MICROS: u64 = 300;

/// Host 0 is the world outside: producers, the operator and the checker.
pub type HostId = usize;

struct Thread {
    host: HostId,
    name: String,
    /// `None` while it runs.
    coroutine: Option<Coroutine<(), (), ()>>,
    /// Its place in the agenda, while it sleeps.
    due: Option<Slot>,
}

/// A time, and a number that no other slot has.
type Slot = (Duration, u64);

enum Due {
    Thread(u64),
    Call(Box<dyn FnOnce()>),
    Crash(HostId),
}

#[derive(Default)]
struct Scheduler {
    agenda: BTreeMap<Slot, Due>,
    threads: BTreeMap<u64, Thread>,
    serial: u64,
    frozen_until: BTreeMap<HostId, Duration>,
    spare_stacks: Vec<DefaultStack>,
}

thread_local! {
    static SCHEDULER: RefCell<Scheduler> = RefCell::default();
    static NOW: Cell<Duration> = Cell::default();
    static TICKS: Cell<u32> = Cell::default();
    static CURRENT: Cell<(u64, HostId)> = Cell::default();
    static YIELDER: Cell<*const Yielder<(), ()>> = Cell::default();
}

impl Scheduler {
    fn plan(&mut self, at: Duration, due: Due) -> Slot {
        self.serial += 1;
        self.agenda.insert((at, self.serial), due);
        (at, self.serial)
    }

    /// Only ever brings a thread's waking forward.
    fn wake_at(&mut self, id: u64, at: Duration) {
        let at = at + Duration::from_micros(fastrand::u64(..JITTER_MICROS));
        let Some(thread) = self.threads.get(&id).filter(|thread| thread.due.is_none_or(|(due, _)| at < due)) else {
            return;
        };
        thread.due.and_then(|slot| self.agenda.remove(&slot));
        let slot = self.plan(at, Due::Thread(id));
        self.threads.entry(id).and_modify(|thread| thread.due = Some(slot));
    }
}

pub fn elapsed() -> Duration {
    NOW.get()
}

/// Reading the clock takes a moment, so that a loop that waits for it ends.
pub fn tick() -> Duration {
    assert!(TICKS.replace(TICKS.get() + 1) < SPIN_TICKS, "a thread spins without ever waiting");
    NOW.set(NOW.get() + Duration::from_nanos(100));
    NOW.get()
}

pub fn current_thread() -> u64 {
    CURRENT.get().0
}

pub fn current_host() -> HostId {
    CURRENT.get().1
}

pub fn whereabouts() -> String {
    let name = SCHEDULER.with_borrow(|scheduler| Some(scheduler.threads.get(&current_thread())?.name.clone()));
    format!("{:9.4} host {} {:10}", elapsed().as_secs_f64(), current_host(), name.unwrap_or_default())
}

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    spawn_on(current_host(), name, work);
    Ok(())
}

pub fn spawn_on(host: HostId, name: &str, work: impl FnOnce() + 'static) {
    SCHEDULER.with_borrow_mut(|scheduler| {
        let stack = scheduler.spare_stacks.pop().unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("a stack"));
        let coroutine = Coroutine::with_stack(stack, |yielder, ()| {
            YIELDER.set(yielder);
            work()
        });
        scheduler.serial += 1;
        let id = scheduler.serial;
        scheduler.threads.insert(id, Thread { host, name: name.to_owned(), coroutine: Some(coroutine), due: None });
        scheduler.wake_at(id, elapsed());
    });
}

/// Sleeps until the time is up or `unpark` is called.
pub fn park(at_most: Duration) {
    SCHEDULER.with_borrow_mut(|scheduler| scheduler.wake_at(current_thread(), elapsed().saturating_add(at_most)));
    let yielder = YIELDER.get();
    // SAFETY: each coroutine sets it to its own as it starts or resumes, and that lives as long as it does.
    unsafe { (*yielder).suspend(()) };
    YIELDER.set(yielder);
}

pub fn unpark(thread: u64) {
    SCHEDULER.with_borrow_mut(|scheduler| scheduler.wake_at(thread, elapsed()));
}

pub fn sleep(pause: Duration) {
    let until = elapsed() + pause;
    park(pause);
    while elapsed() < until {
        park(until - elapsed());
    }
}

/// `call` runs outside any thread, so it must not sleep.
pub fn after(pause: Duration, call: impl FnOnce() + 'static) {
    SCHEDULER.with_borrow_mut(|scheduler| scheduler.plan(elapsed() + pause, Due::Call(Box::new(call))));
}

/// For a call outside any thread, so that it meets the host's faults.
pub fn on_behalf_of(host: HostId, call: impl FnOnce()) {
    CURRENT.set((0, host));
    call();
    CURRENT.take();
}

/// Ends all of a host's threads before any runs again.
pub fn crash(host: HostId) {
    SCHEDULER.with_borrow_mut(|scheduler| scheduler.plan(Duration::ZERO, Due::Crash(host)));
}

pub fn freeze(host: HostId, pause: Duration) {
    SCHEDULER.with_borrow_mut(|scheduler| scheduler.frozen_until.insert(host, elapsed() + pause));
}

fn end_threads(doomed: impl Fn(&Thread) -> bool) {
    let ended: Vec<_> =
        SCHEDULER.with_borrow_mut(|scheduler| scheduler.threads.extract_if(.., |_, thread| doomed(thread)).collect());
    for mut coroutine in ended.into_iter().filter_map(|(_, thread)| thread.coroutine) {
        coroutine.force_unwind();
        SCHEDULER.with_borrow_mut(|scheduler| scheduler.spare_stacks.push(coroutine.into_stack()));
    }
}

/// Returns whether the thread has come to its end.
fn resume(id: u64) -> bool {
    let taken = SCHEDULER.with_borrow_mut(|scheduler| {
        let thread = scheduler.threads.get_mut(&id)?;
        thread.due = None;
        if let Some(&until) = scheduler.frozen_until.get(&thread.host).filter(|until| **until > elapsed()) {
            scheduler.wake_at(id, until);
            return None;
        }
        CURRENT.set((id, thread.host));
        thread.coroutine.take()
    });
    let Some(mut coroutine) = taken else {
        return false;
    };
    TICKS.set(0);
    let has_ended = matches!(coroutine.resume(()), CoroutineResult::Return(()));
    CURRENT.take();
    SCHEDULER.with_borrow_mut(|scheduler| match scheduler.threads.get_mut(&id) {
        Some(thread) if !has_ended => thread.coroutine = Some(coroutine),
        _ => {
            scheduler.threads.remove(&id);
            scheduler.spare_stacks.push(coroutine.into_stack());
        }
    });
    has_ended
}

/// Runs from time 0 until `main` returns or any thread panics, and then ends every other thread.
pub fn run(main: impl FnOnce() + 'static) -> Result<(), String> {
    NOW.take();
    spawn_on(0, "main", main);
    let main = SCHEDULER.with_borrow(|scheduler| *scheduler.threads.keys().next().expect("it was just spawned"));
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        while let Some(((at, _), due)) = SCHEDULER.with_borrow_mut(|scheduler| scheduler.agenda.pop_first()) {
            NOW.set(at.max(elapsed()));
            match due {
                Due::Thread(id) if resume(id) && id == main => return,
                Due::Thread(_) => {}
                Due::Call(call) => call(),
                Due::Crash(host) => end_threads(|thread| thread.host == host),
            }
        }
    }));
    end_threads(|_| true);
    let mut finished = SCHEDULER.take();
    SCHEDULER.with_borrow_mut(|next| next.spare_stacks = std::mem::take(&mut finished.spare_stacks));
    outcome.map_err(|_| format!("a thread panicked at {:.3} s", elapsed().as_secs_f64()))
}
