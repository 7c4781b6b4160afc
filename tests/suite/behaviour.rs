//! What must come out the same on the model and on real servers, from the same code.

use libtest_mimic::Trial;

use crate::command::{Finished, simulate};
use crate::{DB, MYSQL, Need, RABBITMQ, REDIS, ROCKETMQ, trial};

/// A few seconds of the scenario `quick`, on one engine.
#[derive(Clone, Copy)]
pub struct Short {
    pub live: bool,
}

impl Short {
    pub fn run(self, scenario: &str) -> Finished {
        self.over("standard", scenario)
    }

    /// A built-in scenario, shortened.
    pub fn over(self, base: &str, scenario: &str) -> Finished {
        let short = "load.duration = '3s'\norders.timeout = '1s'\nscan.interval = '1s'\npayment.near_deadline.within = '100ms'";
        let engine = if self.live { "--live" } else { "" };
        let workspace = crate::command::Workspace::new();
        workspace.write("short.toml", short).write("test.toml", scenario);
        workspace.run(&format!(
            "--json {engine} --scenario {base} --scenario quick --scenario short.toml --scenario test.toml"
        ))
    }
}

/// One test for each engine.
pub fn on_both(name: &str, needs: &[Need], test: impl Fn(Short) + Copy + Send + 'static) -> [Trial; 2] {
    [
        trial(format!("{name}::model"), &[], move || test(Short { live: false })),
        trial(format!("{name}::live"), &[&[DB], needs].concat(), move || test(Short { live: true })),
    ]
}

pub fn all() -> Vec<Trial> {
    let closes = |strategy: &'static str, needs: &[Need], p50_ms: std::ops::Range<f64>| {
        let (least, most) = (p50_ms.start, p50_ms.end);
        on_both(&format!("behaviour::closes_unpaid_orders::{strategy}"), needs, move |short| {
            closes_unpaid_orders(short, strategy, least..most)
        })
    };
    let both =
        |name: &str, needs: &[Need], test: fn(Short)| on_both(&format!("behaviour::{name}"), needs, test);
    [
        closes("scan", &[], 350.0..700.0),
        closes("delay-queue", &[], 0.0..50.0),
        closes("redis-expiry", &[REDIS], 100.0..700.0),
        closes("redis-zset", &[REDIS], 30.0..120.0),
        closes("rocketmq-levels", &[ROCKETMQ], 20.0..150.0),
        closes("rocketmq-timer", &[ROCKETMQ], 350.0..800.0),
        closes("dlx", &[RABBITMQ], 0.0..100.0),
        closes("delayed-plugin", &[RABBITMQ, Need::Plugin], 0.0..100.0),
        both("mysql_counts_an_unindexed_scan", &[MYSQL], mysql_counts_an_unindexed_scan),
        both(
            "mysql_runs_every_strategy_guard_and_paging",
            &[MYSQL, REDIS, RABBITMQ, ROCKETMQ, Need::Plugin, Need::Time],
            mysql_runs_everything,
        ),
        both("reminders_come_in_turn", &[REDIS, Need::Time], reminders_come_in_turn),
        both("only_a_guarded_write_spares_paid_orders", &[], only_a_guarded_write_spares_paid_orders),
        both("short_ttls_wait_behind_long_ones", &[RABBITMQ, Need::Time], short_ttls_wait_behind_long_ones),
        both(
            "a_short_queue_ttl_closes_everything_early",
            &[RABBITMQ, Need::Time],
            a_short_queue_ttl_closes_everything_early,
        ),
        both(
            "an_unindexed_scan_reads_the_whole_table",
            &[Need::Time],
            an_unindexed_scan_reads_the_whole_table,
        ),
        both(
            "other_keys_slow_redis_and_hz_speeds_it",
            &[REDIS, Need::Time],
            other_keys_slow_redis_and_hz_speeds_it,
        ),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn closes_unpaid_orders(short: Short, strategy: &str, p50_ms: std::ops::Range<f64>) {
    let row = short.run(&format!("strategies = ['{strategy}']")).exits(0).row();
    // The same seed gives the same orders, whatever the engine and strategy.
    let expected =
        simulate("orders.timeout = '1s'", "--strategy scan --duration 3s").row().get("orders.measured");
    row.near("orders.measured", expected, 0.0).near("orders.closed", 0.145 * expected, 0.15);
    assert_eq!(row.get("orders.paid") + row.get("orders.closed"), expected);
    row.within("latency_ms.p50", p50_ms).within("latency_ms.min", 0.0..);
    row.near("db.rows_read_per_s", if strategy == "scan" { 290.0 } else { 1000.0 }, 0.3);
    row.near("db.rows_written_per_s", 145.0 * 3.2, 0.3).within("db.busy", 1e-5..0.5);
}

fn only_a_guarded_write_spares_paid_orders(short: Short) {
    let scenario = "strategies = ['delay-queue']\nload.qps = 300\nclose.work = '5ms'\n\
        payment.near_deadline = { share = 0.5, within = '20ms' }\n\
        variant = [{ label = 'a' }, { label = 'b', close.guard = 'check-then-act' }, { label = 'c', close = { guard = 'none', work = '0ms' } }]";
    let rows = short.run(scenario).exits(3).rows();
    rows[0].near("violations.wrongly_cancelled", 0.0, 0.0).within("orders.refused", 10.0..);
    rows[1]
        .within("violations.wrongly_cancelled", 10.0..250.0)
        .within("aimed_violations.wrongly_cancelled", 10.0..);
    rows[2].within("violations.wrongly_cancelled", 450.0..).near("orders.paid", 0.0, 0.0);
}

fn short_ttls_wait_behind_long_ones(short: Short) {
    let scenario = "strategies = ['dlx']\nload = { qps = 500, duration = '2s' }\n\
        orders.timeout = [{ after = '1s', weight = 1 }, { after = '3s', weight = 1 }]\n\
        variant = [{ label = 'one queue', dlx.ttl = 'message' }, { label = 'one each' }]";
    let rows = short.run(scenario).exits(0).rows();
    rows[0]
        .near("by_timeout.1s.latency_ms.p50", 2000.0, 0.05)
        .within("by_timeout.3s.latency_ms.p50", 0.0..100.0);
    rows[1].within("by_timeout.1s.latency_ms.p50", 0.0..100.0);
}

fn a_short_queue_ttl_closes_everything_early(short: Short) {
    let row = short
        .run("strategies = ['dlx']\norders.timeout = '2s'\ndlx = { ttl = 'message', queue_ttl = '500ms' }")
        .exits(3)
        .row();
    row.near("violations.closed_early", row.get("orders.closed"), 0.0).within("orders.closed", 2000.0..);
    row.near("latency_ms.p50", -1500.0, 0.05);
}

fn an_unindexed_scan_reads_the_whole_table(short: Short) {
    let rows = short.run("strategies = ['scan']\norders.history = 200000\nvariant = [{ label = 'a' }, { label = 'b', scan.index = false }]").exits(0).rows();
    rows[0].within("db.rows_read_per_s", 200.0..400.0);
    rows[1].near("db.rows_read_per_s", 203_500.0, 0.1).within("db.busy", 3.0 * rows[0].get("db.busy")..);
}

fn other_keys_slow_redis_and_hz_speeds_it(short: Short) {
    let scenario = "strategies = ['redis-expiry']\nload.qps = 50\npayment.never = 1\nredis.other_keys = 600\n\
        variant = [{ label = 'a' }, { label = 'b', redis.hz = 100 }]";
    let rows = short.run(scenario).exits(0).rows();
    rows[0].within("latency_ms.mean", 700.0..2000.0);
    rows[1].within("latency_ms.mean", 100.0..300.0);
}

fn mysql_counts_an_unindexed_scan(short: Short) {
    let row = short
        .run("strategies = ['scan']\ndb.kind = 'mysql'\norders.history = 50000\nscan.index = false")
        .exits(0)
        .row();
    row.near("db.rows_read_per_s", 53_500.0, 0.1)
        .near("db.rows_written_per_s", 145.0 * 3.2, 0.3)
        .within("db.busy", 0.003..0.5);
}

fn mysql_runs_everything(short: Short) {
    short.run("db.kind = 'mysql'").exits(0);
    let variants = "db.kind = 'mysql'\nstrategies = ['scan']\nscan.page = 50\norders.reminders = ['500ms']\nvariant = [\n\
{ label = 'a', close.guard = 'version', scan.paging = 'offset' }, { label = 'b', close.guard = 'for-update', scan.paging = 'all' },\n\
{ label = 'c', scan.paging = 'skip-locked', close.instances = 2 }, { label = 'd', close.guard = 'none', close.work = '1ms' }]";
    let verdicts: Vec<_> =
        short.run(variants).exits(3).rows().iter().map(|row| row.value("verdict").clone()).collect();
    assert_eq!(verdicts, ["fail", "pass", "pass", "fail"], "paging by offset skips reminders");
}

fn reminders_come_in_turn(short: Short) {
    let scenario = "load = { qps = 200, duration = '2s' }\norders.reminders = ['300ms', '600ms']\nscan.interval = '200ms'\n\
variant = [{ strategy = 'scan' }, { strategy = 'redis-zset' }, { strategy = 'delay-queue', close.guard = 'none' }]";
    let rows = short.run(scenario).exits(3).rows();
    for row in &rows[..2] {
        assert_eq!(row.value("verdict"), "pass");
        row.within("by_reminder.300ms.latency_ms.p50", 20.0..150.0)
            .within("by_reminder.600ms.latency_ms.samples", 100.0..250.0);
    }
    rows[2].within("violations.wrong_reminder", 100.0..);
}
