//! Searches the orders table on a schedule.

use std::convert::Infallible;
use std::rc::Rc;

use async_trait::async_trait;
use futures::future::join_all;

use super::{Definition, Strategy, TimerStore};
use crate::ports::db::{Order, Search};
use crate::ports::{OrderId, Result};
use crate::shop::{Closer, Context, Timers};
use crate::time::Micros;

pub const DEFINITION: Definition = Definition {
    name: "scan",
    summary: "Searches the orders table for overdue orders at an interval",
    store: TimerStore::Table,
    build: |_| Rc::new(Scan),
};

/// A real schedule is not aligned with the traffic, so the first pass starts part-way in.
const FIRST_PASS_PHASE: f64 = 0.382;

struct Scan;

#[async_trait(?Send)]
impl Strategy for Scan {
    fn timers(self: Rc<Self>, _context: &Context) -> Option<Rc<dyn Timers>> {
        None
    }

    async fn feed(&self, closer: &Rc<Closer>) -> Result<Infallible> {
        let context = &closer.context;
        let interval = context.settings.scan.interval.0;
        let mut next = context.now() + (interval as f64 * FIRST_PASS_PHASE) as Micros;
        loop {
            context.runtime.sleep_until(next).await;
            pass(closer).await;
            // A pass that overruns is followed at once by one more, not by one for each missed.
            next = (next + interval).max(context.now());
        }
    }
}

async fn pass(closer: &Rc<Closer>) {
    let context = &closer.context;
    context.evidence.scan_began(context.now());
    let mut search = Search { due_by: context.now(), after: None, limit: context.settings.scan.page };
    loop {
        let page = closer.worker().await.search(search).await;
        close_page(closer, &page).await;
        if page.len() < search.limit as usize {
            return;
        }
        search.after = page.last().copied();
    }
}

async fn close_page(closer: &Rc<Closer>, page: &[Order]) {
    let ids: Vec<OrderId> = page.iter().map(|order| order.id).collect();
    join_all(ids.chunks(closer.batch()).map(async |batch| closer.worker().await.close(batch).await)).await;
}
