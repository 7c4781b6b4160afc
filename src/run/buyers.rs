//! Sends each request at its planned instant, whatever the shop is doing.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::iter::Peekable;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::deployment::Deployment;
use super::tap::Tap;
use crate::audit::{Audit, CheckoutState};
use crate::evidence::{Actor, Event, Plan, Recorder, Step};
use crate::ports::{OrderId, Runtime, Signal};
use crate::time::Micros;
use crate::workload::{Dispatch, Request};

pub struct Buyers {
    pub runtime: Rc<dyn Runtime>,
    pub impatient: Rc<Impatient>,
    pub audit: Rc<RefCell<Audit>>,
    pub evidence: Rc<dyn Recorder>,
    pub deployment: Rc<Deployment>,
}

impl Buyers {
    pub async fn send(self: Rc<Self>, requests: Peekable<Dispatch>) {
        for (at, request) in requests {
            self.runtime.sleep_until(at).await;
            let now = self.runtime.now();
            match request {
                Request::Create(plans) => {
                    self.audit.borrow_mut().dispatched(at, now, plans.len());
                    self.audit.borrow_mut().begin(&plans);
                    self.create(plans);
                }
                Request::Pay(ids, planned) => {
                    self.audit.borrow_mut().dispatched(at, now, ids.len());
                    self.pay(ids, planned);
                }
            }
        }
    }

    fn create(&self, plans: Vec<Plan>) {
        self.deployment.gateway().iter().for_each(|gateway| gateway.open_trades(&plans));
        match self.deployment.shop() {
            Some(shop) => shop.create(plans),
            None => self
                .find_shop_down(Step::CheckoutFailed, &plans.iter().map(|plan| plan.id).collect::<Vec<_>>()),
        }
    }

    fn find_shop_down(&self, step: Step, ids: &[OrderId]) {
        self.evidence.record(Event { at: self.runtime.now(), actor: Actor::Shop, step }, ids);
    }

    /// Pays for the orders that are checked out.
    fn pay(&self, mut ids: Vec<OrderId>, mut planned: Vec<Micros>) {
        let audit = self.audit.borrow();

        for index in (0..ids.len()).rev() {
            let state = audit.checkout_state(ids[index]);
            if state != CheckoutState::Done {
                planned.swap_remove(index);
                let id = ids.swap_remove(index);
                self.impatient.waiting.borrow_mut().extend((state == CheckoutState::UnderWay).then_some(id));
            }
        }
        drop(audit);
        match (self.deployment.gateway(), self.deployment.shop()) {
            _ if ids.is_empty() => {}
            (Some(gateway), _) => gateway.charge(&ids),
            (None, Some(shop)) => shop.pay(ids, planned),
            (None, None) => self.find_shop_down(Step::PayFailed, &ids),
        }
    }

    /// Nobody can pay for an order before checkout has shown it to them.
    pub async fn pay_after_checkout(self: Rc<Self>) {
        loop {
            let next = || self.impatient.shown.borrow_mut().pop_front();
            let ids = self.impatient.checked_out.wait_for(next).await;
            let planned = vec![self.runtime.now(); ids.len()];
            self.pay(ids, planned);
        }
    }
}

/// Buyers whose time to pay came while their checkout was still under way.
#[derive(Default)]
pub struct Impatient {
    waiting: RefCell<FxHashSet<OrderId>>,
    shown: RefCell<VecDeque<Vec<OrderId>>>,
    checked_out: Signal,
}

impl Tap for Impatient {
    fn step(&self, event: Event, orders: &[OrderId]) {
        let mut waiting = self.waiting.borrow_mut();
        if !waiting.is_empty()
            && matches!(event.step, Step::CheckedOut | Step::CheckoutFailed | Step::Deduplicated)
        {
            let ids: Vec<OrderId> = orders.iter().copied().filter(|id| waiting.remove(id)).collect();
            self.shown.borrow_mut().extend((!ids.is_empty()).then_some(ids));
            self.checked_out.notify();
        }
    }
}
