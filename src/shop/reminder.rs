//! Sending one stage's reminders, and arming the stage after it.

use super::pool::Lease;
use super::{Closer, Timer, remove_all};
use crate::evidence::{Actor, Step};
use crate::ports::db::{Connection, Status};
use crate::ports::{OrderId, Result};
use crate::scenario::{Guard, Ticket};

pub async fn remind(closer: &Closer, lease: &mut Lease, actor: Actor, mut ids: Vec<OrderId>, stage: usize) {
    let (context, settings) = (&closer.context, &closer.context.settings);
    let send = async |db: &mut dyn Connection| -> Result<Vec<OrderId>> {
        let mut unpaid = ids.clone();
        if settings.close.guard != Guard::None {
            let mut orders = db.read(&ids).await?;
            context.replica.age_rows(&mut orders, context.now());
            unpaid =
                orders.iter().filter(|order| order.status == Status::Unpaid).map(|order| order.id).collect();
        }
        if !unpaid.is_empty() {
            let guarded = !matches!(settings.close.guard, Guard::None | Guard::CheckThenAct);
            context.record(
                actor,
                Step::Reminded(stage as u8),
                &db.remind(&unpaid, stage as u8, guarded).await?,
            );
        }
        Ok(unpaid)
    };
    let mut unpaid = context.persist(async || lease.run(&send).await).await;

    // Also for those already reminded, in case whoever did so died before arming the next stage.
    if let Some(strategy) = &closer.timers {
        let due = context.now() + settings.stage_shift(stage + 1) - settings.stage_shift(stage);
        let reminders_left = settings.orders.reminders.len() - stage - 1;
        let timers: Vec<Timer> =
            unpaid.iter().map(|&id| Timer { id: Ticket::join(id, reminders_left), due }).collect();
        context.persist(async || strategy.arm(&timers).await).await;
    }
    remove_all(&mut ids, &mut unpaid);
    context.record(actor, Step::Fired, &ids);
    context.record(actor, Step::Handled, &ids);
}
