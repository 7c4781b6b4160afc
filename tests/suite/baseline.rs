//! The gate against an earlier run.

use libtest_mimic::Trial;

use crate::command::Workspace;
use crate::{DB, trials};

pub fn all() -> Vec<Trial> {
    trials![
        a_regression_fails_and_says_how_much,
        another_traffic_or_engine_is_refused,
        a_missing_row_does_not_pass,
        excused_violations_may_not_rise,
        another_version_is_pointed_out,
        a_doubled_interval_is_caught_live: [DB, crate::Need::Time],
    ]
}

const SCAN: &str = "--scenario quick --strategy scan";

fn with_baseline(arguments: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.run(&format!("{arguments} --out base")).exits(0);
    workspace
}

fn a_regression_fails_and_says_how_much() {
    let workspace = with_baseline(SCAN);
    let against = |arguments: &str| workspace.run(&format!("{SCAN} --baseline base {arguments}"));
    against("").exits(0).says("as in the baseline");
    against("--set scan.interval=4s --out slow")
        .exits(99)
        .says("scan.interval 2s → 4s")
        .says("latency_ms.p99 is no worse")
        .says("(+101%)");
    against("--set scan.interval=4s --tolerance 150%").exits(0);
    against("--set scan.index=false").exits(99).says("db.rows_read_per_s is no worse");
    against("--tolerance 10").exits(2).says("write 10%");
    workspace.run("report slow").exits(99);
    workspace.run("report slow --baseline slow/result.json").exits(0);
}

fn another_traffic_or_engine_is_refused() {
    let workspace = with_baseline(SCAN);
    for (arguments, cause) in [
        ("--qps 500", "load.qps is 1000.0 there and 500.0 here"),
        ("--seed 2", "seed is 1 there and 2 here"),
        ("--sweep load.qps=5,6", "load.qps"),
        ("--live", "from the model engine"),
    ] {
        workspace.run(&format!("{SCAN} --baseline base {arguments}")).exits(2).says(cause);
    }
    assert!(!workspace.path("reports").exists());
}

fn a_missing_row_does_not_pass() {
    let workspace = with_baseline("--scenario quick --strategy scan,dlx");
    workspace.run(&format!("{SCAN} --baseline base --out new")).exits(99).says("dlx: is in the baseline");
    assert!(workspace.read("new/junit.xml").contains("<failure"));
    workspace.run("--scenario quick --baseline base").exits(0).says("redis-expiry: not compared");
}

fn excused_violations_may_not_rise() {
    let racy = "--scenario quick --strategy dlx --set close.guard=check-then-act --threshold 'violations.wrongly_cancelled < 1000'";
    let workspace = with_baseline(racy);
    workspace
        .run(&format!("{racy} --baseline base --set close.work=15ms --tolerance 100000%"))
        .exits(99)
        .says("violations.wrongly_cancelled is no worse");
}

fn another_version_is_pointed_out() {
    let workspace = with_baseline(SCAN);
    workspace.write(
        "old.json",
        workspace.read("base/result.json").replacen(env!("CARGO_PKG_VERSION"), "0.0.1", 1),
    );
    workspace.run(&format!("{SCAN} --baseline old.json")).exits(0).says("made by simulate 0.0.1");
}

fn a_doubled_interval_is_caught_live() {
    let live = format!("{SCAN} --live --timeout 1s --duration 5s --set scan.interval=500ms");
    let workspace = with_baseline(&live);
    workspace
        .run(&format!("{live} --baseline base --set scan.interval=1s"))
        .exits(99)
        .says("latency_ms.p50 is no worse");
}
