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
        self.waiters.borrow_mut().drain(..).for_each(Waker::wake);
    }

    pub async fn wait_for<T>(&self, mut look: impl FnMut() -> Option<T>) -> T {
        poll_fn(|context| {
            if let Some(found) = look() {
                return Poll::Ready(found);
            }
            let mut waiters = self.waiters.borrow_mut();
            // A task polled again and again must not pile up, even if this is never notified.
            if !waiters.iter().rev().take(128).any(|other| other.will_wake(context.waker())) {
                waiters.push(context.waker().clone());
            }
            Poll::Pending
        })
        .await
    }

    pub async fn until(&self, mut holds: impl FnMut() -> bool) {
        self.wait_for(|| holds().then_some(())).await;
    }
}
