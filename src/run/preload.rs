//! Loads in bulk the rows and timers that the skipped traffic would have left.

use std::cell::RefCell;
use std::iter::Peekable;

use anyhow::Result;
use futures::future::try_join_all;

use super::plan::schema_of;
use super::skip::Skip;
use super::{Observer, Phase};
use crate::audit::Audit;
use crate::calendar::Calendar;
use crate::evidence::{Actor, Step};
use crate::ports::OrderId;
use crate::ports::db::{Condition, Connection, NewOrder, Status};
use crate::scenario::{RowSpec, Schedule};
use crate::shop::{Context, Timer, Timers};
use crate::time::{Micros, SECOND};
use crate::workload::{Dispatch, Request};

const CONNECTIONS: usize = 2;
const ROWS_AT_ONCE: usize = 10_000;
/// A message's delay starts when the broker takes it, so the timers that will be measured go in small batches.
const MEASURED_TIMERS_AT_ONCE: usize = 50;
const TIMERS_AT_ONCE: usize = 500;

#[derive(Debug, thiserror::Error)]
#[error("the backlog could not be armed in the time allowed")]
pub struct TooSlow {
    pub needs: Micros,
}

pub struct Preload<'a> {
    pub spec: &'a RowSpec,
    pub skip: Skip,
    pub context: &'a Context,
    pub audit: &'a RefCell<Audit>,
    pub observer: &'a dyn Observer,
}

/// Shares the items out among the connections.
async fn on_all<T>(
    connections: &mut [Box<dyn Connection>],
    items: &[T],
    write: impl AsyncFn(&mut dyn Connection, &[T]) -> crate::ports::Result<()>,
) -> Result<()> {
    let parts = items.chunks(items.len().div_ceil(connections.len()).max(1));
    Ok(try_join_all(connections.iter_mut().zip(parts).map(|(db, part)| write(db.as_mut(), part)))
        .await
        .map(drop)?)
}

impl Preload<'_> {
    fn record(&self, step: Step, ids: &[OrderId]) {
        self.context.record(Actor::Shop, step, ids);
    }

    /// Takes the requests before the skip's end. Returns when each order that is still waiting falls due.
    pub async fn rows(&self, requests: &mut Peekable<Dispatch>) -> Result<Calendar> {
        let (context, start, to) = (self.context, Schedule::of(&self.spec.settings).start, self.skip.to);
        let mut connections =
            try_join_all((0..CONNECTIONS).map(|_| context.network.db(context.role))).await?;
        let (mut waiting, has_outbox) = (Calendar::default(), schema_of(self.spec).outbox);
        while let Some(&(at, _)) =
            requests.peek().filter(|(at, _)| *at < to && !self.observer.is_interrupted())
        {
            self.observer
                .progress(&self.spec.label, Phase::LoadingRows((at - start) as f64 / (to - start) as f64));
            let (mut orders, mut paid, mut overdue) = (Vec::new(), Vec::new(), Vec::new());
            while let Some((at, request)) =
                requests.next_if(|(at, _)| *at < to && orders.len() < ROWS_AT_ONCE)
            {
                waiting.take_due(at - 1, usize::MAX, |_, id| overdue.push(id));
                match request {
                    Request::Create(plans) => {
                        self.audit.borrow_mut().begin(&plans);
                        context.gateway.iter().for_each(|gateway| gateway.open_trades(&plans));
                        for plan in plans {
                            waiting.push(context.timer(plan.id, plan.deadline, 0).due, plan.id);
                            orders.push(NewOrder {
                                id: plan.id,
                                request: plan.id,
                                deadline: plan.deadline,
                                coupon: plan.coupon,
                            });
                        }
                    }
                    Request::Pay(ids, _) => paid.extend(ids.into_iter().filter(|&id| {
                        self.audit.borrow().is_open_at(id, at - context.settings.timer_shift())
                    })),
                }
            }
            context.replica.inserting(&orders);
            let insert = async |db: &mut dyn Connection, part: &[NewOrder]| {
                let ids: Vec<OrderId> = part.iter().map(|order| order.id).collect();
                db.insert(part).await?;
                self.record(Step::Loaded, &ids);
                if has_outbox { db.clear_outbox(&ids).await } else { Ok(()) }
            };
            on_all(&mut connections, &orders, insert).await?;
            on_all(&mut connections, &paid, async |db, part| {
                db.pay(part, Status::Unpaid).await.map(|paid| self.record(Step::LoadedPaid, &paid))
            })
            .await?;
            self.record(Step::Handled, &overdue);
            overdue.retain(|&id| self.audit.borrow().is_open_at(id, Micros::MIN));
            let close = async |db: &mut dyn Connection, part: &[OrderId]| {
                db.close(part, Condition::Is(Status::Unpaid), true)
                    .await
                    .map(|closed| self.record(Step::LoadedClosed, &closed))
            };
            on_all(&mut connections, &overdue, close).await?;
        }
        Ok(waiting)
    }

    /// Arms them in the order in which they fall due, while the clock runs up to the skip's end.
    pub async fn timers(&self, strategy: &dyn Timers, mut waiting: Calendar) -> Result<()> {
        let (context, settings, Skip { to, arming }) = (self.context, &self.spec.settings, self.skip);
        let (total, last_measured, longest) =
            (waiting.len(), Schedule::of(settings).closing().end, settings.longest_timer());
        while let Some(first) = waiting.next_time().filter(|_| !self.observer.is_interrupted()) {
            // No timer may wait longer than its queue allows, so the newest orders are armed as their time comes.
            context.runtime.sleep_until(first - longest).await;
            let mut timers = Vec::new();
            let most = if first <= last_measured { MEASURED_TIMERS_AT_ONCE } else { TIMERS_AT_ONCE };
            waiting.take_due(context.now() + longest, most, |due, id| timers.push(Timer { id, due }));
            strategy.arm(&timers).await?;
            let mut ids: Vec<OrderId> = timers.iter().map(|timer| timer.id).collect();
            context.record(Actor::Relay, Step::Armed, &ids);
            ids.retain(|&id| {
                settings.payment.cancel_timer && !self.audit.borrow().is_open_at(id, Micros::MIN)
            });
            if !ids.is_empty() && strategy.cancel(&ids).await? {
                self.record(Step::TimerCancelled, &ids);
            }

            let done = 1.0 - waiting.len() as f64 / total as f64;
            self.observer.progress(&self.spec.label, Phase::ArmingTimers(done));
            if context.now() > to + SECOND {
                return Err(
                    TooSlow { needs: (1.5 * (context.now() - to + arming) as f64 / done) as Micros }.into()
                );
            }
        }
        Ok(())
    }
}
