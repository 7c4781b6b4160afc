//! A group of tasks that lives and dies together, as an operating-system process does.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;

use std::rc::Rc;
use std::task::{Poll, Waker, ready};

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
        // Boxed apart, as an async block would hold a second copy of it.
        let (state, mut task, mut key) = (self.state.clone(), Some(Box::pin(task)), None);
        state.unfinished.update(|count| count + 1);
        self.runtime.spawn(Box::pin(poll_fn(move |context| {
            let key = *key.get_or_insert_with(|| state.tasks.borrow_mut().insert(context.waker().clone()));
            match task.as_mut().filter(|_| !state.killed.get()) {
                None => {}
                Some(_) if state.paused.get() => return Poll::Pending,
                Some(task) => ready!(task.as_mut().poll(context)),
            }
            task = None;
            state.tasks.borrow_mut().remove(key);
            state.unfinished.update(|count| count - 1);
            if state.unfinished.get() == 0 {
                state.emptied.notify();
            }
            Poll::Ready(())
        })));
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
