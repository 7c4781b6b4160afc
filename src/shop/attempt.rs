//! One try at closing a batch, under the scenario's guard.

use std::borrow::Cow;

use super::{Context, Timer};
use crate::evidence::{Actor, Step};
use crate::ports::db::{Condition, Connection, Order, Search, Status};
use crate::ports::{OrderId, Result};
use crate::scenario::{GatewayCheck, Guard, OnError};
use crate::time::Micros;
use crate::workload::is_poison;

/// The orders that an attempt left open.
#[derive(Default)]
pub struct Leftovers {
    /// They came before their time.
    pub early: Vec<Timer>,
    pub failed: Vec<OrderId>,
    /// They were behind a failure that ended the batch.
    pub untried: Vec<OrderId>,
}

pub struct Attempt<'a> {
    context: &'a Context,
    actor: Actor,
    db: &'a mut dyn Connection,
    /// In a transaction, the steps that become true at its commit.
    uncommitted: Option<Vec<(Step, Vec<OrderId>)>>,
    left: Leftovers,
}

impl<'a> Attempt<'a> {
    pub fn new(context: &'a Context, actor: Actor, db: &'a mut dyn Connection) -> Self {
        Self { context, actor, db, uncommitted: None, left: Leftovers::default() }
    }

    pub async fn close(mut self, ids: &[OrderId]) -> Result<Leftovers> {
        self.decide_and_write(ids).await?;
        self.commit().await
    }

    /// Locks a page that no other closer holds, and closes it in the same transaction.
    pub async fn claim(
        mut self,
        search: Search,
        wanted: impl Fn(&OrderId) -> bool,
    ) -> Result<(Vec<Order>, Leftovers)> {
        self.begin().await?;
        let page = self.db.search(search).await?;
        let ids: Vec<OrderId> = page.iter().map(|order| order.id).filter(wanted).collect();
        self.record(Step::Fired, &ids);
        self.decide_and_write(&ids).await?;
        Ok((page, self.commit().await?))
    }

    async fn decide_and_write(&mut self, ids: &[OrderId]) -> Result<()> {
        let close = &self.context.settings.close;
        let gateway = self.context.gateway.as_ref().filter(|_| close.gateway != GatewayCheck::None);
        // What costs time or cannot be undone is only worth doing for an order that is still unpaid.
        let has_more_to_do =
            close.work.0 > 0 || close.poison_share.0 > 0.0 || !close.atomic || gateway.is_some();
        let looks_first = close.recheck_deadline
            || match close.guard {
                Guard::Cas => has_more_to_do,
                Guard::None => false,
                Guard::CheckThenAct | Guard::CasUnchecked | Guard::Version | Guard::ForUpdate => true,
            };

        let (mut targets, mut version) = (Cow::Borrowed(ids), 0);
        if looks_first && !ids.is_empty() {
            let orders = self.due_and_unpaid(ids).await?;
            // Every update takes an order out of the unpaid state, so these share one version.
            version = orders.first().map_or(0, |order| order.version);
            targets = orders.iter().map(|order| order.id).collect();
        }
        if let Some(gateway) = gateway.filter(|_| !targets.is_empty()) {
            let (charged, rest) = gateway.ask(&targets, close.gateway == GatewayCheck::Close).await;
            self.record(Step::GatewayHasCharge, &charged);
            self.record(Step::GatewayHasNoCharge, &rest);
            if !charged.is_empty() {
                let paid = self.db.pay(&charged, Status::Unpaid).await?;
                self.wrote(Step::PayAccepted, paid);
            }
            targets = rest.into();
        }
        let mut failing = Vec::new();
        if close.poison_share.0 > 0.0 {
            failing = self.split_off_poison(targets.to_mut());
        }
        if close.work.0 > 0 {
            self.context.runtime.sleep(close.work.0 * (targets.len() + failing.len()) as Micros).await;
        }
        if !close.atomic {
            self.release([&targets, failing.as_slice()].concat()).await?;
        }
        self.record(Step::CloseFailed, &failing);
        self.left.failed = failing;
        if targets.is_empty() { Ok(()) } else { self.write(&targets, version).await }
    }

    async fn due_and_unpaid(&mut self, ids: &[OrderId]) -> Result<Vec<Order>> {
        let (context, close) = (self.context, &self.context.settings.close);
        if close.guard == Guard::ForUpdate {
            self.begin().await?;
        }
        let mut orders = match close.guard {
            Guard::ForUpdate => self.db.read_for_update(ids).await?,
            _ => self.db.read(ids).await?,
        };
        // A transaction is on the primary.
        if self.uncommitted.is_none() {
            context.replica.age_rows(&mut orders, context.now());
        }
        let finished: Vec<OrderId> =
            orders.extract_if(.., |order| order.status != Status::Unpaid).map(|order| order.id).collect();
        self.record(Step::ReadUnpaid, &orders.iter().map(|order| order.id).collect::<Vec<_>>());
        self.record(Step::ReadFinished, &finished);
        if close.recheck_deadline {
            let early = orders.extract_if(.., |order| order.deadline > context.due_by(None));
            self.left.early = early.map(|order| context.timer(order.id, order.deadline, u8::MAX)).collect();
        }
        Ok(orders)
    }

    fn split_off_poison(&mut self, targets: &mut Vec<OrderId>) -> Vec<OrderId> {
        let settings = &self.context.settings;
        let first = targets.iter().position(|&id| is_poison(settings, id));
        if let Some(first) = first.filter(|_| settings.close.on_error == OnError::Abort) {
            self.left.untried = targets.split_off(first + 1);
        }
        targets.extract_if(.., |&mut id| is_poison(settings, id)).collect()
    }

    async fn write(&mut self, targets: &[OrderId], version: u8) -> Result<()> {
        let close = &self.context.settings.close;
        let condition = match close.guard {
            Guard::Cas | Guard::CasUnchecked => Condition::Is(Status::Unpaid),
            Guard::Version => Condition::Version(version),
            Guard::CheckThenAct | Guard::ForUpdate | Guard::None => Condition::Always,
        };
        let releases_regardless = close.atomic && close.guard == Guard::CasUnchecked;
        if releases_regardless {
            self.begin().await?;
        }
        self.record(Step::CloseSent, targets);
        let closed = self.db.close(targets, condition, close.atomic && !releases_regardless).await?;
        self.wrote(Step::Closed, closed);
        if releases_regardless {
            self.release(targets.to_vec()).await?;
        }
        Ok(())
    }

    async fn release(&mut self, ids: Vec<OrderId>) -> Result<()> {
        if !ids.is_empty() {
            self.db.release(&ids).await?;
            self.wrote(Step::Released, ids);
        }
        Ok(())
    }

    async fn begin(&mut self) -> Result<()> {
        if self.uncommitted.is_none() {
            self.db.begin().await?;
            self.uncommitted = Some(Vec::new());
        }
        Ok(())
    }

    async fn commit(mut self) -> Result<Leftovers> {
        if let Some(steps) = self.uncommitted.take() {
            self.db.commit().await?;
            steps.iter().for_each(|(step, ids)| self.record(*step, ids));
        }
        Ok(self.left)
    }

    fn wrote(&mut self, step: Step, ids: Vec<OrderId>) {
        match &mut self.uncommitted {
            Some(steps) => steps.push((step, ids)),
            None => self.record(step, &ids),
        }
    }

    fn record(&self, step: Step, ids: &[OrderId]) {
        self.context.record(self.actor, step, ids);
    }
}
