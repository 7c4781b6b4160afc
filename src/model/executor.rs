//! A single-threaded executor in virtual time: when no task can run, the clock jumps ahead.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use slab::Slab;

use super::agenda::Agenda;
use crate::ports::{Runtime, Task};
use crate::time::Micros;

/// The key of the future given to `block_on`.
const MAIN: usize = usize::MAX;

thread_local! {
    /// A waker must be `Send`, so it finds its executor's queue through the thread.
    static READY: RefCell<VecDeque<usize>> = const { RefCell::new(VecDeque::new()) };
}

/// The waker's pointer is the task's key, so that cloning and waking touch no atomic counter.
fn waker_of(key: usize) -> Waker {
    static TABLE: RawWakerVTable = RawWakerVTable::new(
        |key| RawWaker::new(key, &TABLE),
        |key| make_ready(key.addr()),
        |key| make_ready(key.addr()),
        |_| {},
    );
    // SAFETY: the pointer is never read through, and each function touches only its own thread's queue.
    unsafe { Waker::new(std::ptr::without_provenance(key), &TABLE) }
}

fn make_ready(key: usize) {
    READY.with_borrow_mut(|ready| ready.push_back(key));
}

#[derive(Clone)]
pub struct Executor(Rc<State>);

#[derive(Default)]
struct State {
    now: Cell<Micros>,
    tasks: RefCell<Slab<Option<Task>>>,
    alarms: RefCell<Agenda>,
    sleepers: RefCell<Slab<Waker>>,
}

impl Executor {
    pub fn starting_at(now: Micros) -> Self {
        Self(Rc::new(State { now: Cell::new(now), ..State::default() }))
    }

    /// Runs until `main` ends, then drops every other task.
    pub fn block_on<T>(&self, main: impl Future<Output = T>) -> T {
        let mut main = pin!(main);

        make_ready(MAIN);
        let value = loop {
            match READY.with_borrow_mut(VecDeque::pop_front) {
                Some(MAIN) => {
                    if let Poll::Ready(value) = main.as_mut().poll(&mut Context::from_waker(&waker_of(MAIN)))
                    {
                        break value;
                    }
                }
                Some(key) => self.poll_task(key),
                None => self.ring_next_alarm(),
            }
        };
        // Tasks hold the executor, so they would otherwise leak; dropping one may spawn another.
        while !self.0.tasks.borrow().is_empty() {
            drop(self.0.tasks.take());
        }
        READY.with_borrow_mut(VecDeque::clear);
        value
    }

    fn poll_task(&self, key: usize) {
        let taken = self.0.tasks.borrow_mut().get_mut(key).and_then(Option::take);
        let Some(mut task) = taken else { return };
        match task.as_mut().poll(&mut Context::from_waker(&waker_of(key))) {
            Poll::Pending => self.0.tasks.borrow_mut()[key] = Some(task),
            Poll::Ready(()) => drop(self.0.tasks.borrow_mut().remove(key)),
        }
    }

    fn ring_next_alarm(&self) {
        let next = self.0.alarms.borrow_mut().pop();
        let (at, sleeper) = next.expect("every task waits and no alarm is set");
        self.0.now.set(at);
        self.0.sleepers.borrow_mut().remove(sleeper as usize).wake();
    }

    /// `Runtime::sleep_until`, without the allocation.
    pub fn until(&self, at: Micros) -> impl Future<Output = ()> + use<> {
        let state = self.0.clone();
        let mut set = false;
        poll_fn(move |context| {
            if state.now.get() >= at {
                return Poll::Ready(());
            }
            if !std::mem::replace(&mut set, true) {
                let sleeper = state.sleepers.borrow_mut().insert(context.waker().clone());
                state.alarms.borrow_mut().push(state.now.get(), at, sleeper as u32);
            }
            Poll::Pending
        })
    }
}

impl Runtime for Executor {
    fn now(&self) -> Micros {
        self.0.now.get()
    }

    fn sleep_until(&self, at: Micros) -> Task {
        Box::pin(self.until(at))
    }

    fn spawn(&self, task: Task) {
        make_ready(self.0.tasks.borrow_mut().insert(Some(task)));
    }
}
