//! Searches the orders table on a schedule.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::rc::Rc;

use async_trait::async_trait;
use futures::future::join_all;

use super::{Definition, Strategy, TimerStore};
use crate::ports::db::Search;
use crate::ports::{OrderId, Result};
use crate::scenario::{Paging, ScanSchedule, Ticket};
use crate::shop::{Closer, Context, Timers};
use crate::time::Micros;

pub const DEFINITION: Definition = Definition {
    name: "scan",
    summary: "Searches the orders table for overdue orders at an interval",
    store: TimerStore::Table,
    objection: |_| None,
    takes_any_delay: true,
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

    fn memory_bytes(&self) -> Option<u64> {
        Some(0)
    }

    async fn feed(&self, closer: &Rc<Closer>) -> Result<Infallible> {
        Ok(scan_for_ever(closer.clone(), closer.context.settings.scan.interval.0).await)
    }
}

pub async fn scan_for_ever(closer: Rc<Closer>, interval: Micros) -> Infallible {
    let context = &closer.context;
    let mut next = context.now() + (interval as f64 * FIRST_PASS_PHASE) as Micros;
    loop {
        context.runtime.sleep_until(next).await;
        if closer.instance == 0 {
            context.evidence.scan_began(context.now());
        }
        let stages = context.settings.orders.reminders.len();
        // One instant for all, so that no order is closed before a reminder that is due.
        let passes: Vec<_> =
            (0..stages as u8).map(Some).chain([None]).map(|stage| (stage, context.due_by(stage))).collect();
        for (stage, due_by) in passes {
            pass(&closer, Search { due_by, stage, limit: context.settings.scan.page, ..Search::default() })
                .await;
        }
        next = match context.settings.scan.schedule {
            // A pass that overruns is followed at once by one more, not by one for each missed.
            ScanSchedule::FixedRate => (next + interval).max(context.now()),
            ScanSchedule::FixedDelay => context.now() + interval,
        };
    }
}

async fn pass(closer: &Rc<Closer>, mut search: Search) {
    let (scan, close) = (&closer.context.settings.scan, &closer.context.settings.close);
    let reminders_left =
        search.stage.map_or(0, |stage| closer.context.settings.orders.reminders.len() - usize::from(stage));
    let paging =
        if scan.paging == Paging::SkipLocked && reminders_left > 0 { Paging::Keyset } else { scan.paging };
    match paging {
        Paging::All => search.limit = u32::MAX,
        Paging::SkipLocked => {
            let search = Search { claim: true, limit: scan.page.min(close.batch), ..search };
            join_all((0..close.workers).map(|_| claim_pages(closer, search))).await;
            return;
        }
        Paging::Keyset | Paging::Offset | Paging::OnePage => {}
    }
    loop {
        let page = closer.worker().await.search(search).await;
        let wanted = page.iter().filter(|order| closer.wants(&order.id));
        let tickets: Vec<OrderId> = wanted.map(|order| Ticket::join(order.id, reminders_left)).collect();
        let aborted = closer.close_all(&tickets).await.is_break();
        match paging {
            _ if aborted || page.len() < search.limit as usize => return,
            Paging::Keyset => search.after = page.last().copied(),
            Paging::Offset => search.offset += search.limit,
            Paging::All | Paging::OnePage | Paging::SkipLocked => return,
        }
    }
}

async fn claim_pages(closer: &Rc<Closer>, mut search: Search) {
    while let ControlFlow::Continue(page) = closer.worker().await.claim(search).await
        && page.len() == search.limit as usize
    {
        search.after = page.last().copied();
    }
}
