//! A group of tasks that lives and dies together, as an operating-system process does.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Poll, Waker};

use slab::Slab;

use super::{Runtime, Signal};

#[derive(Clone)]
pub struct Process {
    runtime: Rc<dyn Runtime>,
    state: Rc<State>,
}

#[derive(Default)]
struct State {
    killed: Cell<bool>,
    paused: Cell<bool>,
    tasks: RefCell<Slab<Waker>>,
    /// Those not yet started too.
    unfinished: Cell<usize>,
    emptied: Signal,
}

impl Process {
    pub fn new(runtime: Rc<dyn Runtime>) -> Self {
        Self { runtime, state: Rc::default() }
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        let state = self.state.clone();
        state.unfinished.update(|count| count + 1);
        self.runtime.spawn(Box::pin(async move {
            let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
            let key = state.tasks.borrow_mut().insert(waker);
            let mut task = pin!(Some(task));
            poll_fn(|context| match task.as_mut().as_pin_mut().filter(|_| !state.killed.get()) {
                None => Poll::Ready(()),
                Some(_) if state.paused.get() => Poll::Pending,
                Some(task) => task.poll(context),
            })
            .await;
            task.set(None);
            state.tasks.borrow_mut().remove(key);
            state.unfinished.update(|count| count - 1);
            if state.unfinished.get() == 0 {
                state.emptied.notify();
            }
        }));
    }

    /// Waits until every task has ended or been dropped.
    pub async fn ended(&self) {
        self.state.emptied.until(|| self.state.unfinished.get() == 0).await;
    }

    /// Drops every task where it stands, and with them their memory and connections.
    pub fn kill(&self) {
        self.state.killed.set(true);
        self.wake_all();
    }

    pub fn set_paused(&self, paused: bool) {
        self.state.paused.set(paused);
        self.wake_all();
    }

    fn wake_all(&self) {
        self.state.tasks.borrow().iter().for_each(|(_, waker)| waker.wake_by_ref());
    }
}
