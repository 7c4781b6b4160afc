//! What a run did not test.

use super::basis;
use crate::result::{EngineKind, Row, Run};
use crate::scenario::{Schedule, Threshold, Via};
use crate::time::MINUTE;

pub fn of(run: &Run) -> Vec<String> {
    let all = |holds: fn(&Row) -> bool| run.rows_run().all(holds);
    let any = |holds: fn(&Row) -> bool| run.rows_run().any(holds);
    let skipped: Vec<&str> =
        run.results.iter().filter(|row| row.skipped.is_some()).map(|row| row.label.as_str()).collect();
    let gaps = [
        (!skipped.is_empty(), &*format!("Rows that were skipped: {}.", skipped.join("; "))),
        (
            run.engine == EngineKind::Model,
            "Real servers. The model's never stall, so real tails are longer; add --live.",
        ),
        (
            any(|row| Schedule::of(&row.settings).longest() < 5 * MINUTE),
            "A long timeout. Redis's lag and every timer store's memory grow with the number of orders \
             waiting; live, see --skip-ahead.",
        ),
        (all(|row| row.faults.is_empty() && row.is_http()), "Crashes and restarts; see --fault-command."),
        (
            all(|row| row.faults.is_empty() && !row.is_http()),
            "Any fault but a restart of the closer, on the model; see --scenario survival and \
             `simulate hunt`.",
        ),
        (
            all(|row| row.settings.payment.via == Via::Direct && !row.is_http()),
            "A payment gateway, whose callbacks come late; see --scenario alipay or wechat-pay.",
        ),
        (
            any(|row| row.timeline.scan_period_s.is_some()) && all(|row| row.settings.orders.history == 0),
            "A table that holds past orders; set orders.history.",
        ),
        (
            all(|row| row.settings.payment.near_deadline.share.0 == 0.0),
            "Payments that race the close; set payment.near_deadline.",
        ),
        (
            all(|row| !row.settings.thresholds.iter().any(Threshold::is_latency_limit)),
            "A limit on lateness: a row passes however late it closes, within the drain. Add --threshold.",
        ),
        (true, &format!("Any load but {}; clusters and failover.", basis::rate(run))),
    ];
    gaps.into_iter().filter(|gap| gap.0).map(|gap| gap.1.into()).collect()
}
