//! What a restart of the closer loses, from a small run of the row's design on the model.

use anyhow::Result;

use super::model::play_unwatched;
use crate::result::Row;
use crate::scenario::{
    Arrival, Fault, FaultKind, Load, Offset, Paging, Role, RowSpec, Schedule, Shard, Share, Span, Target,
};
use crate::time::{SECOND, to_seconds};

const OUTAGE: Span = Span(30 * SECOND);
const ORDERS_WAITING: f64 = 3000.0;

pub fn add_restart_loss(spec: &RowSpec, row: &mut Row) -> Result<()> {
    if row.partial || row.skipped.is_some() {
        return Ok(());
    }
    let mut small = RowSpec { shard: Shard::WHOLE, ..spec.clone() };
    let (settings, longest) = (&mut small.settings, Schedule::of(&spec.settings).longest());
    settings.load = Load {
        qps: (ORDERS_WAITING / to_seconds(longest)).min(20.0),
        arrival: Arrival::Uniform,
        duration: OUTAGE,
        // So that the crash meets a full backlog of every timeout.
        warmup: Some(Span(longest + longest / 4 + settings.timer_shift().max(0))),
        ..Load::default()
    };
    // Only the crash may leave an order open.
    (settings.payment.never, settings.close.poison_share, settings.close.work) =
        (Share(1.0), Share(0.0), Span(0));
    (settings.orders.history, settings.redis.other_keys, settings.rabbitmq.memory_limit) = (0, 0, None);
    (settings.scan.paging, settings.gateway.latency, settings.dlx.max_length) =
        (Paging::Keyset, Span(0), None);
    (settings.dlx.max_priority, settings.model) = (None, Default::default());
    settings.faults = vec![Fault {
        kind: FaultKind::Crash,
        target: Target::Process(Role::Closer),
        from_due: false,
        at: Offset(0),
        length: OUTAGE,
    }];
    let outage = play_unwatched(&small)?.faults.pop();
    row.figures.restart_loss = outage.map(|outage| outage.lost as f64 / outage.exposed.max(1) as f64);
    Ok(())
}
