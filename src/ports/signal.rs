//! Waiting for a condition on state that tasks of one thread share.

use std::cell::RefCell;
use std::future::poll_fn;
use std::task::{Poll, Waker};

#[derive(Default)]
pub struct Signal {
    waiters: RefCell<Vec<Waker>>,
}

impl Signal {
    /// Makes every waiter look again.
    pub fn notify(&self) {
        let mut waiters = self.waiters.borrow_mut();
        if !waiters.is_empty() {
            waiters.drain(..).for_each(Waker::wake);
        }
    }

    pub fn wait_for<T>(&self, mut look: impl FnMut() -> Option<T>) -> impl Future<Output = T> {
        poll_fn(move |context| {
            look().map(Poll::Ready).unwrap_or_else(|| {
                self.enrol(context.waker());
                Poll::Pending
            })
        })
    }

    pub fn until(&self, mut holds: impl FnMut() -> bool) -> impl Future<Output = ()> {
        self.wait_for(move || holds().then_some(()))
    }

    fn enrol(&self, waker: &Waker) {
        let mut waiters = self.waiters.borrow_mut();
        // A task polled again and again must not pile up, even if this is never notified.
        if !waiters.iter().rev().take(128).any(|other| other.will_wake(waker)) {
            waiters.push(waker.clone());
        }
    }
}
