//! Gives the audit what was seen of a user's service, and marks what could not be.

use super::order::Buyers;
use crate::audit::{DbSamples, Settlement};
use crate::evidence::Plan;
use crate::ports::db::{Status, StoredOrder};
use crate::ports::{EngineKind, OrderId};
use crate::result::{Row, Violation};
use crate::run::tap::Tap;
use crate::scenario::{Role, RowSpec, Schedule, Target};
use crate::time::{MS, Micros, to_ms};

/// Whether stock came back before any of our orders was due, as it does from an earlier run's orders.
pub async fn stock_is_disturbed(buyers: &Buyers, before: Option<i64>, first_deadline: Micros) -> bool {
    let Some(before) = before else { return false };
    buyers.clock.sleep_until(first_deadline - 100 * MS).await;
    let made = buyers.orders.borrow().iter().filter(|order| order.exists).count() as i64;
    let now = buyers.service.stock().await.ok().flatten().filter(|_| buyers.clock.now() < first_deadline);
    now.is_some_and(|now| before - now < made * i64::from(buyers.service.settings.stock_per_order))
}

/// By how many orders' worth the stock is out, if it can be read. Errors in both directions cancel.
pub async fn wrong_releases(buyers: &Buyers, before: Option<i64>) -> Option<u64> {
    let count = |holds: fn(&super::order::Known) -> bool| {
        buyers.orders.borrow().iter().filter(|order| holds(order)).count() as i64
    };
    let holding = count(|order| matches!(order.status, Some(Status::Unpaid | Status::Paid)));
    let unsure = count(|order| order.in_doubt || (order.exists && order.status.is_none()));
    let (each, mut out_by) = (i64::from(buyers.service.settings.stock_per_order), None);
    // Stock may be returned a little after the status is written.
    for wait_ms in [0, 500, 1500, 3000] {
        buyers.clock.sleep(wait_ms * MS).await;
        let Ok(after) = buyers.service.stock().await else { continue };
        let taken = before? - after?;
        out_by = Some(
            (taken - taken.clamp(holding * each, (holding + unsure) * each))
                .unsigned_abs()
                .div_ceil(each as u64),
        );
        if out_by == Some(0) {
            break;
        }
    }
    out_by
}

pub fn settle(
    spec: &RowSpec,
    plans: &[Plan],
    buyers: &Buyers,
    db: &DbSamples,
    journal: &dyn Tap,
    wrong_releases: Option<u64>,
) -> Row {
    let (mut row, mut audit, orders) =
        (Row::new(spec, EngineKind::Live), buyers.audit(), buyers.orders.borrow());
    audit.end_traffic(Schedule::of(&spec.settings).due().end.min(buyers.clock.now()));
    let plan = |id: OrderId| plans.get(id as usize).copied();
    let mut settlement = Settlement::new(&mut audit, &mut row, &plan, buyers.clock.now());
    for (order, id) in orders.iter().zip(0..) {
        let Some(status) = order.status else { continue };
        let closed_at = order.closed.map(|(at, _)| at).filter(|_| status == Status::Closed);
        // Releases are judged by the stock probe alone.
        let releases = u8::from(status == Status::Closed);
        let stored = StoredOrder {
            id,
            status,
            was_paid: false,
            closed_at,
            stock_returns: releases,
            coupon_returns: 0,
            notices: releases,
            reminders: 0,
            stray_reminder: false,
        };
        settlement.stored(stored);
        journal.stored(stored);
    }
    settlement.finish(db, None);

    row.slowest_server = Target::Process(Role::Shop);
    let figures = &mut row.figures;
    figures.orders.awaiting_callback = 0;
    // Every charge here was a callback that the service received.
    figures.wrongly_cancelled_by.late_callback +=
        std::mem::take(&mut figures.wrongly_cancelled_by.lost_callback);
    figures.orders.unread =
        orders.iter().filter(|order| order.exists && order.status.is_none()).count() as u64;
    let mut errors: Vec<_> = orders.iter().filter_map(|order| Some(order.closed?.1)).collect();
    errors.sort_unstable();
    figures.harness_ms.close_error = errors.get(errors.len() * 99 / 100).copied().map_or(0.0, to_ms);
    for counts in [&mut figures.violations, &mut figures.aimed_violations, &mut figures.unmeasured_violations]
    {
        for unseen in [
            Violation::WrongRelease,
            Violation::MoneyKept,
            Violation::DuplicateOrder,
            Violation::WrongReminder,
        ] {
            counts.set(unseen, None);
        }
    }
    figures.violations.set(Violation::WrongRelease, wrong_releases);
    row
}
