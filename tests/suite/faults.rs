//! Guards, faults and incidents, which must show the same violations on both engines.

use libtest_mimic::Trial;

use crate::behaviour::{Short, on_both};
use crate::command::Row;
use crate::{Need, RABBITMQ, REDIS};

pub fn all() -> Vec<Trial> {
    let both = |name: &str, needs: &[Need], test: fn(Short)| on_both(&format!("faults::{name}"), needs, test);
    let mut all: Vec<Trial> = [
        both("each_guard_meets_a_race", &[Need::Time], each_guard_meets_a_race),
        both("a_lagging_replica_fools_a_check", &[Need::Time], a_lagging_replica_fools_a_check),
        both(
            "instances_share_a_scan_only_by_skipping_locks",
            &[Need::Time],
            instances_share_a_scan_only_by_skipping_locks,
        ),
        both("only_an_atomic_check_stops_repeats", &[REDIS, Need::Time], only_an_atomic_check_stops_repeats),
        both("a_cancelled_timer_costs_no_read", &[REDIS, Need::Time], a_cancelled_timer_costs_no_read),
        both(
            "a_crash_loses_a_timer_unless_it_is_in_an_outbox",
            &[REDIS, Need::Time],
            a_crash_loses_a_timer_unless_it_is_in_an_outbox,
        ),
        both("lost_replies_accuse_nobody", &[], lost_replies_accuse_nobody),
        both("a_pause_only_delays", &[], a_pause_only_delays),
        both("hardened_survives_killed_servers", &[RABBITMQ], hardened_survives_killed_servers),
        both("a_memory_alarm_blocks_checkout", &[RABBITMQ, Need::Time], a_memory_alarm_blocks_checkout),
        both("an_early_timer_is_put_back", &[RABBITMQ, Need::Time], an_early_timer_is_put_back),
    ]
    .into_iter()
    .flatten()
    .collect();

    for (incident, changes) in [
        ("i01-lost-callback", "gateway.callback_delay = { kind = 'uniform', max = '10ms' }"),
        ("i02-reopened", "payment.near_deadline.share = 0.1"),
        ("i03-live-pay-page", "payment.near_deadline = { share = 0.1, within = '500ms' }"),
        ("i04-unguarded-scan", "payment.near_deadline = { share = 0.3, within = '1s' }\nclose.work = '5ms'"),
        ("i09-restart", "faults = ['crash shop at 1s for 500ms']"),
        ("i10-time-zone", ""),
    ] {
        all.extend(on_both(&format!("faults::incidents/{incident}"), &[Need::Time], move |short| {
            let scenario = format!("load.qps = 200\n{changes}");
            short.over(&format!("incidents/{incident}"), &scenario).exits(0);
        }));
    }
    all
}

/// The kinds of violation on any order.
pub fn kinds(row: &Row) -> Vec<&str> {
    let mut kinds: Vec<&str> = row
        .value("witnesses")
        .as_array()
        .unwrap()
        .iter()
        .map(|witness| witness["violation"].as_str().unwrap())
        .collect();
    kinds.dedup();
    kinds
}

const NONE: [&str; 0] = [];

fn each_guard_meets_a_race(short: Short) {
    let scenario = "strategies = ['delay-queue']\nload = { qps = 200, duration = '2s' }\nclose.work = '5ms'\n\
        payment.near_deadline = { share = 0.5, within = '20ms' }\nsweep.close.guard = ['version', 'for-update', 'cas-unchecked']";
    let rows = short.run(scenario).exits(3).rows();
    assert_eq!([kinds(&rows[0]), kinds(&rows[1]), kinds(&rows[2])], [vec![], vec![], vec!["wrong_release"]]);
}

fn a_lagging_replica_fools_a_check(short: Short) {
    let scenario = "strategies = ['scan']\nload.qps = 200\ndb.replica_lag = '500ms'\nsweep.close.guard = ['cas', 'check-then-act']";
    let rows = short.run(scenario).exits(3).rows();
    assert_eq!(kinds(&rows[0]), NONE);
    rows[1].within("violations.wrongly_cancelled", 30.0..120.0);
}

fn instances_share_a_scan_only_by_skipping_locks(short: Short) {
    let scenario = "strategies = ['scan']\nload.qps = 200\npayment.never = 1\nclose = { instances = 2, guard = 'none', work = '1ms', batch = 20 }\n\
        sweep.scan.paging = ['keyset', 'skip-locked']";
    let rows = short.run(scenario).exits(3).rows();
    assert_eq!([kinds(&rows[0]), kinds(&rows[1])], [vec!["wrong_release"], vec![]]);
}

fn only_an_atomic_check_stops_repeats(short: Short) {
    let scenario = "strategies = ['delay-queue']\nload = { qps = 200, duration = '1s' }\norders.repeat_share = 0.2\n\
        sweep.orders.dedupe = ['unique-key', 'set-if-absent', 'check-then-set', 'none']";
    let rows = short.run(scenario).exits(3).rows();
    assert_eq!([kinds(&rows[0]), kinds(&rows[1])], [NONE, NONE]);
    for row in &rows[2..] {
        let extra = row.get("orders.measured") - rows[0].get("orders.measured");
        row.within("violations.duplicate_order", 20.0..60.0).near("violations.duplicate_order", extra, 0.0);
    }
}

fn a_cancelled_timer_costs_no_read(short: Short) {
    let rows = short
        .run("strategies = ['redis-expiry', 'delay-queue']\npayment.cancel_timer = true")
        .exits(0)
        .rows();
    rows.iter().for_each(|row| _ = row.within("db.rows_read_per_s", 100.0..220.0));
}

fn a_crash_loses_a_timer_unless_it_is_in_an_outbox(short: Short) {
    let scenario = "strategies = ['redis-expiry']\nload = { qps = 200, drain = '2s' }\npayment.never = 1\nfaults = ['crash shop at 1s for 500ms']\n\
        sweep.orders.handoff = ['after-commit', 'before-commit', 'outbox']";
    let rows = short.run(scenario).exits(3).rows();
    assert_eq!([kinds(&rows[0]), kinds(&rows[1]), kinds(&rows[2])], [vec!["never_closed"], vec![], vec![]]);
    rows[2].within("orders.failed", 60.0..140.0);
}

fn lost_replies_accuse_nobody(short: Short) {
    let cuts: Vec<String> = (0..12)
        .map(|nth| format!("'cut {} at {}ms for 20ms'", ["db", "closer", "shop"][nth % 3], 300 * nth))
        .collect();
    let scenario = format!(
        "strategies = ['delay-queue']\nload.drain = '2s'\nfaults = [{}]\npayment.near_deadline = {{ share = 0.3, within = '10ms' }}\n\
         close.gateway = 'close'\nsweep.payment.via = ['direct', 'gateway']\ngateway.retries = ['100ms', '100ms', '100ms', '100ms', '100ms']",
        cuts.join(", ")
    );
    for row in short.run(&scenario).exits(0).rows() {
        assert_eq!(row.value("faults").as_array().unwrap().len(), 12);
        row.near(
            "orders.paid",
            row.get("orders.measured") - row.get("orders.closed") - row.get("orders.failed"),
            0.01,
        );
    }
}

fn a_pause_only_delays(short: Short) {
    let scenario = "strategies = ['delay-queue']\nload.qps = 200\nsweep.faults = ['pause db at due for 1s', 'pause closer at due for 1s']";
    for row in short.run(scenario).exits(0).rows() {
        row.within("latency_ms.max", 900.0..1500.0).within("recovery_ms", 0.0..500.0);
    }
}

fn hardened_survives_killed_servers(short: Short) {
    let scenario = "strategies = ['dlx']\nload.drain = '4s'\nclose.backstop = '1s'\nfaults = ['crash db at 1s for 500ms', 'crash rabbitmq at due+1s for 500ms']";
    let row = short.over("hardened", scenario).exits(0).row();
    let settled = row.get("orders.paid") + row.get("orders.closed");
    row.within("orders.measured", settled..=settled + row.get("orders.failed"))
        .within("faults.1.recovery_ms", 1000.0..30_000.0);
}

fn a_memory_alarm_blocks_checkout(short: Short) {
    let scenario = "strategies = ['dlx']\nload = { qps = 100, drain = '3s' }\nrabbitmq.memory_limit = '10MB'\nthresholds = ['violations.never_closed > 0']";
    short.run(scenario).exits(99).says("RabbitMQ could not hold the load");
}

fn an_early_timer_is_put_back(short: Short) {
    let scenario =
        "strategies = ['dlx']\nload.qps = 200\ndlx.queue_ttl = '300ms'\nclose.recheck_deadline = true";
    short.run(scenario).exits(0).row().within("latency_ms.max", 0.0..500.0);
}
