//! A group of tasks that lives and dies together, as an operating-system process does.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Poll, Waker};

use slab::Slab;

use super::Runtime;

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
}

impl Process {
    pub fn new(runtime: Rc<dyn Runtime>) -> Self {
        Self { runtime, state: Rc::default() }
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        let state = self.state.clone();
        self.runtime.spawn(Box::pin(async move {
            let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
            let key = state.tasks.borrow_mut().insert(waker);
            let mut task = pin!(task);
            poll_fn(|context| match state.killed.get() {
                true => Poll::Ready(()),
                false if state.paused.get() => Poll::Pending,
                false => task.as_mut().poll(context),
            })
            .await;
            state.tasks.borrow_mut().remove(key);
        }));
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
