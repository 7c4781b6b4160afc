//! Recording payments: a buyer's own, or a gateway's callback.

use std::rc::Rc;

use futures::channel::oneshot;

use super::{Checkout, remove_all};
use crate::evidence::Step;
use crate::ports::db::{Connection, Status};
use crate::ports::{OrderId, Result};
use crate::scenario::{LateCallback, Ticket};
use crate::time::Micros;

impl Checkout {
    pub fn pay(self: &Rc<Self>, ids: Vec<OrderId>, planned: Vec<Micros>) {
        let (shop, give_up, mut reply) = (self.clone(), self.give_up(), self.reply(ids, Step::PayFailed));
        self.context.process.spawn(async move {
            let Some(mut lease) = shop.connection_by(give_up).await else { return };
            shop.record(Step::PaySent, &reply.ids);
            reply.told(Step::PayUnknown);
            match lease.run(async |db| db.pay(&reply.ids, Status::Unpaid).await).await {
                Ok(accepted) => {
                    shop.context.evidence.payments_answered(shop.context.now(), &planned);
                    shop.cancel_timers(&accepted);
                    reply.answer(Step::PayAccepted, accepted);
                    reply.told(Step::PayRefused);
                }
                Err(error) => shop.context.note_failure(&error),
            }
        });
    }

    /// The receiver gets a value if the callback is acknowledged.
    pub fn call_back(self: &Rc<Self>, ids: Vec<OrderId>) -> oneshot::Receiver<()> {
        let (shop, give_up, (acknowledge, receiver)) = (self.clone(), self.give_up(), oneshot::channel());
        self.context.process.spawn(async move {
            let Some(mut lease) = shop.connection_by(give_up).await else { return };
            shop.record(Step::CallbackArrived, &ids);
            match lease.run(async |db| shop.record_charges(db, ids).await).await {
                Ok(()) => acknowledge.send(()).unwrap_or_default(),
                Err(error) => shop.context.note_failure(&error),
            }
        });
        receiver
    }

    async fn record_charges(self: &Rc<Self>, db: &mut dyn Connection, mut ids: Vec<OrderId>) -> Result<()> {
        let mut accepted = db.pay(&ids, Status::Unpaid).await?;
        self.record(Step::PayAccepted, &accepted);
        self.cancel_timers(&accepted);
        remove_all(&mut ids, &mut accepted);
        if ids.is_empty() {
            return Ok(());
        }
        let orders = db.read(&ids).await?.into_iter();
        let closed: Vec<OrderId> =
            orders.filter(|order| order.status == Status::Closed).map(|order| order.id).collect();
        self.record(Step::CallbackFoundClosed, &closed);
        match self.context.settings.gateway.late {
            LateCallback::Refund => self.context.gateway.iter().for_each(|gateway| gateway.refund(&closed)),
            LateCallback::Reopen if !closed.is_empty() => {
                self.record(Step::Reopened, &db.pay(&closed, Status::Closed).await?)
            }
            LateCallback::Reopen | LateCallback::Ignore => {}
        }
        Ok(())
    }

    /// One try, in the background: the closer's guard still stands behind it.
    fn cancel_timers(self: &Rc<Self>, paid: &[OrderId]) {
        let wanted = self.context.settings.payment.cancel_timer && !paid.is_empty();
        let Some(timers) = self.timers.as_ref().filter(|_| wanted).cloned() else { return };
        let (shop, ids) = (self.clone(), paid.to_vec());
        self.context.process.spawn(async move {
            let stages = 0..=shop.context.settings.orders.reminders.len();
            let tickets: Vec<OrderId> =
                stages.flat_map(|left| ids.iter().map(move |&id| Ticket::join(id, left))).collect();
            match timers.cancel(&tickets).await {
                Ok(true) => shop.record(Step::TimerCancelled, &ids),
                Ok(false) => {}
                Err(error) => shop.context.note_failure(&error),
            }
        });
    }
}
