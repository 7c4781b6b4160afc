//! Shards add up to the run that they split, or are refused.

use std::time::SystemTime;

use libtest_mimic::Trial;
use ordersim::result::shards::join;
use ordersim::result::{EngineKind, Figures, Run, Sharding, Split};
use ordersim::run::{Unobserved, plan, run_model};
use ordersim::scenario::{Layer, Layers, Shard};
use serde_json::Value;

use crate::command::Workspace;
use crate::live::{UsersServers, finish};
use crate::{DB, RABBITMQ, REDIS, trials};

pub fn all() -> Vec<Trial> {
    trials![
            a_sharded_sweep_is_the_unsharded_one,
            a_missing_repeated_or_mismatched_shard_is_an_error,
            a_sharded_hunt_finds_what_one_process_does,
    the_orders_of_any_design_can_be_dealt_out,
            three_shards_give_the_orders_and_verdict_of_one_process: [DB, REDIS, RABBITMQ],
        ]
}

const SWEEP: &str =
    "--scenario quick --strategy scan,dlx --sweep load.qps=20,40 --sweep close.guard=cas,none";

pub fn seconds_from_now(seconds: u64) -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + seconds
}

fn without_cost(mut result: Value) -> Value {
    result["results"].as_array_mut().unwrap().iter_mut().for_each(|row| row["cost"] = Value::Null);
    result
}

fn a_sharded_sweep_is_the_unsharded_one() {
    let workspace = Workspace::new();
    let whole = workspace.run(&format!("{SWEEP} --json")).exits(3).json();
    for index in 0..3 {
        workspace.run(&format!("{SWEEP} --shard {index}/3 --out s{index}")).says("with only its own rows");
    }
    let merged = workspace.run("report s2 s0 s1 --json").exits(3).json();
    assert_eq!(without_cost(merged), without_cost(whole));
}

fn a_missing_repeated_or_mismatched_shard_is_an_error() {
    let workspace = Workspace::new();
    for (name, flags) in [
        ("first", "--shard 0/2"),
        ("again", "--shard 0/2"),
        ("second", "--shard 1/2"),
        ("seeded", "--shard 1/2 --seed 2"),
        ("third", "--shard 1/3"),
        ("whole", ""),
        ("quick", "--shard 0/2 --set model.profile=profile.toml"),
        ("slow", "--shard 1/2 --set model.profile=profile.toml"),
    ] {
        let cores = if name == "slow" { "cores = 1.0 #" } else { "cores = " };
        workspace
            .write("profile.toml", include_str!("../../src/model/default.toml").replace("cores = ", cores));
        workspace
            .run(&format!("--scenario quick --qps 10 --strategy scan,dlx,redis-zset {flags} --out {name}"))
            .exits(0);
    }
    let live = "--live --db-url postgres://127.0.0.1:1/shop";
    for (arguments, cause) in [
        ("report first", "a shard is missing: 1/2"),
        ("report third", "a shard is missing: 0/3, 2/3"),
        ("report first again second", "shard 0/2 is repeated"),
        ("report first seeded", "seed is 1 in one and 2 in the other"),
        ("report quick slow", "digest"),
        ("hunt --schedules 1 --shard 1/2", "more shards than schedules"),
        ("report first third", "of another run"),
        ("report first second whole", "whole is a whole run"),
        ("report whole --baseline first", "is one shard"),
        ("--shard 2/2", "count from 0"),
        ("--shard 2", "write I/N"),
        ("--shard 0/2 --baseline whole", "cannot be used with"),
        ("--strategy dlx --shard 0/2", "more shards than rows"),
        (&format!("{live} --shard 0/2"), "need one --start-at"),
        (&format!("{live} --start-at 2020-01-01T00:00:00Z"), "has passed"),
        (&format!("{live} --start-at '2099-01-01 00:00'"), "with its zone"),
        (&format!("{live} --start-at 2099-01-01T00:00:00+08:00"), "limit of a day"),
        (&format!("--start-at {}", seconds_from_now(60)), "needs --live"),
    ] {
        workspace.run(arguments).exits(2).says(cause);
    }
    workspace.run("report first second --threshold 'latency_ms.p50 < 1us'").exits(99);
}

fn a_sharded_hunt_finds_what_one_process_does() {
    let (workspace, hunt) = (Workspace::new(), "hunt --strategy scan,dlx --schedules 60");
    let whole = workspace.run(&format!("{hunt} --out whole")).exits(3).says("scan: no violation in 60");
    for index in 0..3 {
        workspace.run(&format!("{hunt} --shard {index}/3 --out h{index}")).says("scan: no violation in 20");
    }
    let merged = workspace.run("report h0 h1 h2 --out merged").exits(3);
    assert_eq!(merged.stdout.replace("merged/", "whole/"), whole.stdout);
    assert_eq!(workspace.read("merged/hunt-1.toml"), workspace.read("whole/hunt-1.toml"));
    let mut record: Value = serde_json::from_str(&workspace.read("h0/hunt.json")).unwrap();
    record["shard"] = "1/3".into();
    workspace.write("h1/hunt.json", record.to_string());
    (record["shard"], record["interrupted"]) = ("0/3".into(), true.into());
    record["designs"] = Value::Array(Vec::new());
    workspace.write("hunt.json", record.to_string());
    workspace.run("report hunt.json h1 h2").exits(130).says("INTERRUPTED").says("dlx: never closed");
    workspace.run(&format!("{hunt} --shard 1/3 --out h0")).exits(2).says("holds another shard");
    workspace.run("report h0 h2").exits(2).says("a shard is missing: 1/3");
    workspace.run(&format!("{hunt} --seed 2 --shard 1/3 --out other"));
    workspace.run("report h0 other h2").exits(2).says("seed differs");
}

/// The command line splits orders only live, but the code is the same on the model, where every design is cheap.
fn the_orders_of_any_design_can_be_dealt_out() {
    let base = "load = { qps = 50, duration = '1m' }\norders.timeout = '1m'\npayment.near_deadline.share = 0
        payment.delay = { kind = 'uniform', max = '10s' }\nstrategies = ['scan', 'dlx']";
    for design in [
        "payment.via = 'gateway'\ngateway = { loss = 0.3, retries = ['2s'], expires = '-55s' }",
        "orders = { reminders = ['30s'], repeat_share = 0.2, dedupe = 'none' }",
        "close = { poison_share = 0.1, guard = 'check-then-act' }\ndb.replica_lag = '1s'\norders.handoff = 'outbox'",
    ] {
        let scenario =
            Layers([base, design].map(|text| Layer::parse("test", text).unwrap()).into()).scenario().unwrap();
        let run = |part: Shard| {
            let mut rows = plan(&scenario, &[]).unwrap();
            rows.iter_mut().for_each(|row| row.shard = part);
            let labels = rows.iter().map(|row| row.label.clone()).collect();
            let shard = Some(Sharding { part, split: Split::Orders, start_at: None, labels });
            Run {
                shard,
                results: run_model(&rows, &Unobserved).unwrap().rows,
                ..Run::new(EngineKind::Model, scenario.clone())
            }
        };
        let parts = (0..3).map(|index| (index.to_string(), run(Shard { index, count: 3 })));
        for (sum, whole) in join(parts.collect()).unwrap().results.iter().zip(run(Shard::WHOLE).results) {
            let counts = |of: &Figures| {
                let reminded = of.by_reminder.values().map(|stage| stage.latency_ms.samples).sum::<u64>();
                (
                    of.orders.clone(),
                    of.violations.clone(),
                    of.wrongly_cancelled_by.clone(),
                    of.latency_ms.unclosed,
                    reminded,
                )
            };
            assert!(whole.figures.violations.total() > 20, "{design}");
            assert_eq!(counts(&sum.figures), counts(&whole.figures), "{design}");
            // Within half of the outbox's poll, whose phase differs.
            let [merged, single] = [sum, &whole].map(|row| row.figures.latency_ms.p50.unwrap());
            assert!((merged - single).abs() <= 0.02 * single + 25.0, "{design}: {merged} and {single}");
        }
    }
}

/// No payment is near a deadline, so the outcome of every order is certain: an unguarded closer cancels all the paid.
fn three_shards_give_the_orders_and_verdict_of_one_process() {
    let (servers, workspace) = (UsersServers::start(), Workspace::new());
    workspace.write(
        "shop.toml",
        "strategies = ['dlx']
        thresholds = ['orders.measured > 500', 'violations.wrongly_cancelled > 400', 'latency_ms.p50 < 1s']
        load = { qps = 300, duration = '2s', warmup = '0s' }
        orders = { timeout = [{ after = '1s', weight = 1 }, { after = '1500ms', weight = 1 }], history = 100, repeat_share = 0.1 }
        payment = { delay = { kind = 'uniform', max = '200ms' }, near_deadline = { share = 0 } }
        close.guard = 'none'",
    );
    let run = format!("--live --scenario shop.toml {}", servers.flags());
    let one = workspace.run(&format!("{run} --json")).exits(0).row();
    let at = seconds_from_now(4);
    let shards = [0, 1, 2]
        .map(|index| workspace.spawn(&format!("{run} --shard {index}/3 --start-at {at} --out s{index}")));
    for shard in shards {
        finish(shard).exits(0).says("judged when the shards are merged");
    }
    let three = workspace.run("report s0 s1 s2 --json --out all").exits(0).row();
    for figure in [
        "verdict",
        "orders",
        "violations",
        "restart_loss",
        "latency_ms.samples",
        "by_timeout.1s.latency_ms.samples",
    ] {
        assert_eq!(three.value(figure), one.value(figure), "{figure}");
    }
    let witnesses =
        |row: &crate::command::Row| [0, 1, 2].map(|index| row.get(&format!("witnesses.{index}.order")));
    assert_eq!(witnesses(&three), witnesses(&one));
    three.near("load.table_rows", one.get("load.table_rows"), 0.1).near(
        "db.rows_written_per_s",
        one.get("db.rows_written_per_s"),
        0.2,
    );
    workspace.run("report s0 s1 s2 --threshold 'orders.measured > 5000'").exits(99);
    workspace.run("explain s0 100").exits(2).says("is in shard");
    assert!(servers.tables().is_empty());
}
