//! A read replica's lag, imitated on both engines by undoing recent changes in what a read returns.

use std::cell::RefCell;
use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use crate::ports::OrderId;
use crate::ports::db::{NewOrder, Order, Search, Status};
use crate::time::Micros;

pub struct Replica {
    lag: Micros,
    /// Searches go by deadline rather than by id.
    indexed: bool,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    deadlines: Vec<Micros>,
    changes: VecDeque<(Micros, OrderId)>,
    /// Paid or closed on the primary, and still unpaid here.
    stale: FxHashSet<OrderId>,
}

impl State {
    fn catch_up(&mut self, to: Micros) {
        while let Some((_, id)) = self.changes.pop_front_if(|(at, _)| *at <= to) {
            self.stale.remove(&id);
        }
    }

    fn unpaid(&self, id: OrderId) -> Order {
        Order { id, status: Status::Unpaid, deadline: self.deadlines[id as usize], version: 0, stage: 0 }
    }
}

impl Replica {
    pub fn new(lag: Micros, indexed: bool) -> Self {
        Self { lag, indexed, state: RefCell::default() }
    }

    pub fn inserting(&self, orders: &[NewOrder]) {
        let deadlines = &mut self.state.borrow_mut().deadlines;
        for order in orders.iter().filter(|_| self.lag > 0) {
            deadlines.resize(deadlines.len().max(order.id as usize + 1), 0);
            deadlines[order.id as usize] = order.deadline;
        }
    }

    pub fn finished(&self, ids: &[OrderId], now: Micros) {
        if self.lag > 0 {
            let mut state = self.state.borrow_mut();
            state.catch_up(now - self.lag);
            state.changes.extend(ids.iter().map(|&id| (now, id)));
            state.stale.extend(ids);
        }
    }

    pub fn age_rows(&self, orders: &mut [Order], now: Micros) {
        let mut state = self.state.borrow_mut();
        state.catch_up(now - self.lag);
        for order in orders.iter_mut().filter(|order| state.stale.contains(&order.id)) {
            *order = state.unpaid(order.id);
        }
    }

    pub fn age_page(&self, search: Search, page: &mut Vec<Order>, now: Micros) {
        let mut state = self.state.borrow_mut();
        state.catch_up(now - self.lag);
        if state.stale.is_empty() || search.stage.is_some() {
            return;
        }
        let key = |order: &Order| (if self.indexed { order.deadline } else { 0 }, order.id);
        // A page by offset starts where the primary's does.
        let after = if search.offset > 0 {
            page.first().map(key).or(Some((Micros::MAX, 0)))
        } else {
            search.after.as_ref().map(key)
        };
        let stale = state.stale.iter().map(|&id| state.unpaid(id));
        page.extend(stale.filter(|order| order.deadline <= search.due_by && Some(key(order)) > after));
        page.sort_by_key(key);
        page.dedup();
        page.truncate(search.limit as usize);
    }
}
