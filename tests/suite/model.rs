//! The model against arithmetic, and against measurements of real servers.

use libtest_mimic::Trial;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::command::{Workspace, simulate};
use crate::{Need, trials};

pub fn all() -> Vec<Trial> {
    trials![
        the_same_seed_gives_the_same_result,
        a_scan_is_late_by_up_to_its_interval,
        redis_lag_matches_a_real_server,
        redis_lag_matches_a_real_server_under_load: [Need::Time],
        a_closer_that_cannot_keep_up_is_not_steady,
        an_overloaded_server_fails_the_row_by_name,
        capacity_brackets_a_closer_of_known_speed, a_burst_adds_its_orders, load_is_taken_when_a_late_level_fires,
        thresholds_set_the_exit_code,
        the_table_states_its_basis,
        sound_designs_account_for_every_order,
    ]
}

fn the_same_seed_gives_the_same_result() {
    let result = |seed: u32| {
        let mut json =
            simulate("", &format!("--qps 100 --timeout 1m --duration 2m --seed {seed}")).exits(0).json();
        json["results"].as_array_mut().unwrap().iter_mut().for_each(|row| row["cost"] = ().into());
        json["results"].take()
    };
    assert!(result(1) == result(1));
    assert_ne!(result(1)[0]["latency_ms"], result(2)[0]["latency_ms"]);
}

fn a_scan_is_late_by_up_to_its_interval() {
    let row = simulate("", "--strategy scan --qps 100").exits(0).row();
    row.near("latency_ms.mean", 30_000.0, 0.03).near("latency_ms.stddev", 17_320.0, 0.03).near(
        "latency_ms.max",
        60_000.0,
        0.01,
    );
    assert_eq!(row.value("steady"), true);
}

/// Measured on Redis 8.8.0 with evenly spaced keys; docs/model.md has the table.
fn assert_redis_lag(
    qps: u32,
    timeout: &str,
    duration: &str,
    mean_s: f64,
    p99_s: std::ops::RangeInclusive<f64>,
) {
    let scenario = "load.arrival = 'uniform'\npayment.never = 1";
    let arguments = format!(
        "--strategy redis-expiry --qps {qps} --timeout {timeout} --duration {duration} --set load.warmup=20m"
    );
    let row = simulate(scenario, &arguments).exits(0).row();
    row.near("latency_ms.mean", mean_s * 1e3, 0.1)
        .within("latency_ms.p99", p99_s.start() * 900.0..=p99_s.end() * 1100.0);
    assert_eq!(row.value("steady"), true);
}

fn redis_lag_matches_a_real_server() {
    assert_redis_lag(10, "30m", "20m", 44.0, 87.0..=87.0);
    assert_redis_lag(100, "30m", "20m", 175.0, 348.0..=348.0);
}

fn redis_lag_matches_a_real_server_under_load() {
    assert_redis_lag(1000, "60s", "5m", 11.3, 22.8..=22.8);
    assert_redis_lag(1000, "30m", "20m", 343.0, 630.0..=760.0);
}

fn a_closer_that_cannot_keep_up_is_not_steady() {
    let scenario =
        "close = { workers = 1, work = '110ms' }\npayment.never = 1\nthresholds = ['latency_ms.p99 < 1h']";
    let row = simulate(scenario, "--strategy dlx --qps 10").exits(4).row();
    assert_eq!((row.value("steady"), row.value("verdict")), (&false.into(), &"inconclusive".into()));
}

fn an_overloaded_server_fails_the_row_by_name() {
    let overload = "load = { duration = '2s', warmup = '0s', drain = '2m' }\norders.timeout = '1s'";
    simulate(overload, "--strategy delay-queue --qps 20000 --set load.tick=0ms")
        .exits(99)
        .says("PostgreSQL could not hold the load");
    simulate(overload, "--strategy dlx --qps 50000").exits(99).says("RabbitMQ could not hold the load");
}

fn a_burst_adds_its_orders() {
    let scenario = "load = { qps = 10, arrival = 'uniform', bursts = [{ at = '1m', for = '10s', qps = 500, timeout = '5m', never = 1 }] }";
    simulate(scenario, "--strategy dlx").exits(0).row().near("orders.measured", 11_000.0, 0.0).near(
        "by_timeout.5m.latency_ms.samples",
        5000.0,
        0.0,
    );
}

fn thresholds_set_the_exit_code() {
    let scan = |threshold: &str| simulate("", &format!("--strategy scan --qps 1 --threshold '{threshold}'"));
    scan("latency_ms.p50 < 1m").exits(0);
    scan("latency_ms.p50 < 1s").exits(99);
    scan("latency_ms.p999 < 1h").exits(4).says("no data");
}

fn the_table_states_its_basis() {
    let workspace = Workspace::new();
    let mut table = workspace.run("--qps 5 --out run").exits(0);
    for fact in [
        "model engine",
        "scenario standard",
        "5 orders/s",
        "timeout 30m",
        "timers waiting",
        "batch 200",
        "guard cas",
        "no latency limit",
    ] {
        table = table.says(fact);
    }
    assert!(table.stdout.lines().count() <= 24, "{}", table.stdout);
    assert!(workspace.read("run/latency.svg").contains("redis-expiry"));
    workspace.run("list").exits(0).says("delayed-plugin").says("quick");
}

fn sound_designs_account_for_every_order() {
    let config =
        Config { cases: 25, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let settings = (0..1000u32, 5.0..200.0, 0..50u32, 1..300u32, 1..5u32, 1..40u32, any::<bool>());
    let test = |(seed, qps, tick, batch, workers, page, flag)| {
        let scenario = format!(
            "seed = {seed}\nload = {{ qps = {qps}, tick = '{tick}ms', duration = '5s' }}\n\
             orders.timeout = [{{ after = '2s', weight = 1 }}, {{ after = '3s', weight = 1 }}]\n\
             payment = {{ never = 0.3, near_deadline = {{ share = 0.4, within = '10ms' }} }}\n\
             close = {{ batch = {batch}, workers = {workers} }}\nscan = {{ page = {page}, index = {flag} }}\n\
             rabbitmq = {{ prefetch = {page}, confirms = {flag} }}"
        );
        let rows = simulate(&scenario, "--scenario quick").exits(0).rows();
        for row in &rows {
            prop_assert_eq!(
                row.get("orders.paid") + row.get("orders.closed"),
                rows[0].get("orders.measured")
            );
            prop_assert_eq!(row.get("latency_ms.samples"), row.get("orders.closed"));
        }
        Ok(())
    };
    TestRunner::new(config).run(&settings, test).unwrap();
}

/// One worker that spends 10 ms on each order closes just under a hundred a second.
fn capacity_brackets_a_closer_of_known_speed() {
    let workspace = Workspace::new();
    let slow = "capacity --strategy delay-queue --set load.arrival=uniform --set payment.never=1 --set close.workers=1 --set close.work=10ms";
    for start in [20, 640] {
        let found = workspace
            .run(&format!("{slow} --qps {start} --threshold 'latency_ms.p99 < 300ms' --out {start}"))
            .exits(0)
            .says("the closer missed");
        let held: f64 =
            found.stdout.split("holds ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
        assert!((90.0..=100.0).contains(&held), "{}", found.stdout);
    }
    assert!(workspace.read("20/sweep.svg").contains("load.qps"));
    workspace
        .run(&format!("{slow} --qps 8 --threshold 'latency_ms.p50 < 1ms'"))
        .exits(99)
        .says("passes at no rate tried");
}

fn load_is_taken_when_a_late_level_fires() {
    let row = simulate("", "--strategy rocketmq-levels --qps 10 --duration 2m --timeout 31m").exits(0).row();
    row.near("latency_ms.p50", 29.0 * 60_000.0, 0.001).near("db.rows_read_per_s", 10.0, 0.1);
}
