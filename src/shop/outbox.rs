//! The relay that arms timers from rows written in the orders' own transactions.

use std::rc::Rc;

use super::pool::Pool;
use super::{Context, Timer, Timers};
use crate::evidence::{Actor, Step};
use crate::ports::OrderId;
use crate::time::{MS, SECOND};

const PAGE: u32 = 1000;

/// Polls every 50 ms, slowing to once a second while the outbox is empty.
pub async fn relay_for_ever(context: Context, strategy: Rc<dyn Timers>) {
    let mut lease = Pool::new(&context, 1).lease().await;
    let mut wait = 0;
    loop {
        context.runtime.sleep(wait).await;
        let rows = context.persist(async || lease.run(async |db| db.outbox(PAGE).await).await).await;
        if rows.is_empty() {
            wait = (2 * wait).clamp(50 * MS, SECOND);
            continue;
        }
        wait = if rows.len() < PAGE as usize { 50 * MS } else { 0 };
        let (ids, timers): (Vec<OrderId>, Vec<Timer>) =
            rows.iter().map(|&(id, deadline)| (id, context.timer(id, deadline, 0))).collect();
        context.record(Actor::Relay, Step::ArmSent, &ids);
        context.persist(async || strategy.arm(&timers).await).await;
        context.record(Actor::Relay, Step::Armed, &ids);
        context.persist(async || lease.run(async |db| db.clear_outbox(&ids).await).await).await;
    }
}
