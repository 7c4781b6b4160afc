//! Listening in on the evidence, to tell single orders' histories.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::audit::Audit;
use crate::evidence::{Event, History, Recorder};
use crate::ports::db::StoredOrder;
use crate::ports::{Error, OrderId};
use crate::result::Row;
use crate::scenario::Scenario;
use crate::time::Micros;
use crate::workload::Workload;

/// An order that is retried for ever would otherwise fill a report.
const LONGEST_HISTORY: usize = 60;

pub trait Tap {
    fn step(&self, event: Event, orders: &[OrderId]);

    fn stored(&self, _order: StoredOrder) {}
}

/// Gives the evidence to the audit and to each tap.
pub struct Tee(pub Rc<RefCell<Audit>>, pub Vec<Rc<dyn Tap>>);

impl Recorder for Tee {
    fn record(&self, event: Event, orders: &[OrderId]) {
        self.0.record(event, orders);
        self.1.iter().for_each(|tap| tap.step(event, orders));
    }

    fn payments_answered(&self, at: Micros, planned: &[Micros]) {
        self.0.payments_answered(at, planned);
    }

    fn scan_began(&self, at: Micros) {
        self.0.scan_began(at);
    }

    fn request_failed(&self, at: Micros, error: &Error) {
        self.0.request_failed(at, error);
    }
}

/// Keeps the histories of a few orders.
pub struct Tracer(RefCell<BTreeMap<OrderId, History>>);

impl Tracer {
    pub fn new(settings: &Scenario, orders: impl IntoIterator<Item = OrderId>) -> Self {
        let workload = Workload::new(settings);
        let plans = orders.into_iter().filter_map(|id| workload.plan(id));
        let histories =
            plans.map(|plan| (plan.id, History { plan, events: Vec::new(), omitted: 0, stored: None }));
        Self(RefCell::new(histories.collect()))
    }

    pub fn of_witnesses(row: &Row) -> Self {
        Self::new(&row.settings, row.witnesses.iter().map(|witness| witness.order))
    }

    pub fn history(&self, order: OrderId) -> Option<History> {
        self.0.borrow().get(&order).cloned()
    }

    pub fn tell_witnesses(&self, row: &mut Row) {
        row.witnesses.iter_mut().for_each(|witness| witness.history = self.history(witness.order));
    }
}

impl Tap for Tracer {
    fn step(&self, event: Event, orders: &[OrderId]) {
        let mut histories = self.0.borrow_mut();
        for order in orders {
            let Some(history) = histories.get_mut(order) else { continue };
            if history.events.len() == LONGEST_HISTORY {
                history.events.remove(LONGEST_HISTORY / 2);
                history.omitted += 1;
            }
            // A close that is seen from outside is told after it happened.
            history.events.insert(history.events.partition_point(|other| other.at <= event.at), event);
        }
    }

    fn stored(&self, order: StoredOrder) {
        self.0.borrow_mut().entry(order.id).and_modify(|history| history.stored = Some(order));
    }
}
