//! Mistakes get exit 2, their place and their cause; untidy files get the clean result.

use libtest_mimic::Trial;

use crate::command::{Workspace, simulate};
use crate::trials;

pub fn all() -> Vec<Trial> {
    trials![
        a_mistake_in_a_file_is_placed_and_explained,
        a_mistake_in_a_flag_is_explained,
        untidy_files_give_the_clean_result,
        a_scenario_may_come_through_a_pipe,
        an_earlier_run_is_replaced_only_with_force,
        a_run_past_the_order_limit_is_refused,
    ]
}

fn a_mistake_in_a_file_is_placed_and_explained() {
    for (text, place, cause) in [
        ("[load]\nqsp = 5", ":2", "did you mean `qps`"),
        ("\n[lod]\nqps = 5", ":2", "did you mean `load`"),
        ("strategies = [\n'scan',\n'dxl']", ":3", "did you mean `dlx`"),
        ("[orders]\n\ntimeout = '30 mim'", ":3", "did you mean `min`"),
        ("orders.timeout = 30", ":1", "needs a unit"),
        ("orders.timeout = 30m", ":1", "goes in quotes"),
        (
            "orders.timeout = [\n{ after = '1m', weight = 1 },\n{ after = '2x', weight = 1 }]",
            ":3",
            "unknown unit",
        ),
        ("close.guard = 'check-than-act'", ":1", "did you mean `check-then-act`"),
        ("payment.delay = { kind = 'lognormall' }", ":1", "did you mean `lognormal`"),
        ("faults = ['crash closr at 1m for 1s']", ":1", "did you mean `closer`"),
        ("faults = ['crash closer']", ":1", "is not a fault such as"),
        ("\nfaults = ['crash closer at 41m for 1s']", ":2", "after the run's end"),
        (
            "strategies = ['scan']\nfaults = ['cut redis at 1m for 1s']",
            ":2",
            "no selected strategy uses redis",
        ),
        ("rabbitmq.memory_limit = 4", ":1", "size with its unit"),
        (
            "strategies = ['dlx', 'scan']\n[[variant]]\nstrategy = 'dlx'",
            ":1",
            "no variant of the scenario uses `scan`",
        ),
        ("payment.never = 14", ":1", "share from 0 to 1"),
        ("\nclose.batch = 0", ":2", "outside the range"),
        ("thresholds = ['latency.p99 < 5']", ":1", "did you mean `latency_ms.p99`"),
        ("[[variant]]\nstrategy = 'dlx'\nclose.bach = 1", ":3", "did you mean `batch`"),
        ("[[variant]]\nstrategy = 'dlx'\nload.qps = 1", ":3", "cannot change the traffic"),
        ("[[variant]]\nstrategy = 'dlx'\n[[variant]]\nstrategy = 'dlx'", ":3", "its own label"),
        ("load.bursts = [{ at = '1h', for = '1s', qps = 5 }]", ":1", "none of its orders would be measured"),
    ] {
        simulate(text, "").exits(2).says(&format!("test.toml{place}: ")).says(cause);
    }
}

fn a_mistake_in_a_flag_is_explained() {
    let workspace = Workspace::new();
    for (arguments, cause) in [
        ("--strategy redis-expire", "did you mean `redis-expiry`"),
        ("--scenario quik", "did you mean `quick`"),
        ("--scenario absent.toml", "cannot read scenario absent.toml"),
        ("--scenario /dev/zero", "limit of 1 MiB"),
        ("--strategy dlx --fault 'crash redis at 1m for 1s'", "no selected strategy uses redis"),
        ("--strategy dlx --sweep 'faults=crash redis at 1m for 1s'", "no selected strategy uses redis"),
        ("--fault 'crash db at due+11m for 1s'", "after the run's end"),
        (
            "--live --db-url postgres://127.0.0.1:1/shop --fault 'pause db at 1s for 1s'",
            "would signal your own PostgreSQL",
        ),
        ("hunt --qps 5", "makes its own traffic"),
        ("--qps 0", "--qps: load.qps"),
        ("--qps 1e9", "outside the range"),
        ("--duration 10", "needs a unit"),
        ("--set close.batch", "KEY=VALUE"),
        ("--set close.wokers=2", "did you mean `workers`"),
        ("--threshold 'db.bussy < 1'", "did you mean `db.busy`"),
        ("--db-url postgres://127.0.0.1/shop", "needs --live"),
        ("--live --redis-url http://127.0.0.1", "must look like redis://"),
        ("--live --rabbitmq-plugin .", "neither the plugin's .ez"),
    ] {
        workspace.run(arguments).exits(2).says(cause);
    }
    assert!(!workspace.path("reports").exists());
}

fn untidy_files_give_the_clean_result() {
    let clean =
        "strategies = ['dlx', 'redis-expiry']\nload = { qps = 100, duration = '90s' }\norders.timeout = '1m'";
    let untidy = "\u{feff}strategies = ['DLX', ' redis_expiry']\r\n[load]\r\nqps = '0.1k'\r\nduration = '1 min 30 s'\r\n\
                  [orders]\r\ntimeout = '1M'\r\n[close]\r\nguard = 'CAS'\r\n[payment]\r\nnever = '14%'\r\n";
    let figures = |text| {
        simulate(text, "")
            .exits(0)
            .rows()
            .iter()
            .map(|row| row.value("latency_ms").clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(figures(untidy), figures(clean));
}

fn an_earlier_run_is_replaced_only_with_force() {
    let (workspace, quick) = (Workspace::new(), "--scenario quick --strategy scan --qps 50 --out kept");
    workspace.run(quick).exits(0);
    let first = workspace.read("kept/result.json");
    workspace.run(&format!("{quick} --seed 2")).exits(2).says("--force");
    assert_eq!(workspace.read("kept/result.json"), first);
    workspace.run(&format!("{quick} --seed 2 --force")).exits(0);
    assert!(workspace.read("kept/result.json").contains("\"seed\": 2"));
}

fn a_run_past_the_order_limit_is_refused() {
    simulate("", "--qps 1000000 --timeout 1h").exits(2).says("past the limit");
}

fn a_scenario_may_come_through_a_pipe() {
    let workspace = Workspace::new();
    let mut command = workspace.command("--scenario /dev/stdin --strategy scan --qps 1");
    let mut child = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
    std::io::Write::write_all(&mut child.stdin.take().unwrap(), b"seed = 7").unwrap();
    crate::live::finish(child).exits(0).says("seed 7");
}
