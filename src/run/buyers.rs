//! Sends each request at its planned instant, whatever the shop is doing.

use std::cell::RefCell;
use std::iter::Peekable;
use std::rc::Rc;

use super::deployment::Deployment;
use crate::audit::{Audit, CheckoutState};
use crate::evidence::{Actor, Event, Plan, Recorder, Step};
use crate::ports::{OrderId, Process, Runtime};

use crate::time::{MS, Micros};
use crate::workload::{Dispatch, Request};

pub struct Buyers {
    pub runtime: Rc<dyn Runtime>,
    pub process: Process,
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
                    let too_soon = self.pay(ids, planned);
                    if !too_soon.is_empty() {
                        self.process.spawn(self.clone().pay_after_checkout(too_soon));
                    }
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

    /// Pays for the orders that are checked out, and returns those still under way.
    fn pay(&self, mut ids: Vec<OrderId>, mut planned: Vec<Micros>) -> Vec<OrderId> {
        let audit = self.audit.borrow();
        let mut too_soon = Vec::new();
        for index in (0..ids.len()).rev() {
            let state = audit.checkout_state(ids[index]);
            if state != CheckoutState::Done {
                planned.swap_remove(index);
                let id = ids.swap_remove(index);
                too_soon.extend((state == CheckoutState::UnderWay).then_some(id));
            }
        }
        drop(audit);
        match (self.deployment.gateway(), self.deployment.shop()) {
            _ if ids.is_empty() => {}
            (Some(gateway), _) => gateway.charge(&ids),
            (None, Some(shop)) => shop.pay(ids, planned),
            (None, None) => self.find_shop_down(Step::PayFailed, &ids),
        }
        too_soon
    }

    /// Nobody can pay for an order before checkout has shown it to them.
    async fn pay_after_checkout(self: Rc<Self>, mut ids: Vec<OrderId>) {
        let mut wait = MS;
        while !ids.is_empty() {
            wait = (2 * wait).min(500 * MS);
            self.runtime.sleep(wait).await;
            let planned = vec![self.runtime.now(); ids.len()];
            ids = self.pay(ids, planned);
        }
    }
}
