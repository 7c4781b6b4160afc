//! Skipping ahead, profiles, and holding the model to real servers.

use libtest_mimic::Trial;

use crate::command::{Workspace, simulate};
use crate::{DB, Need, RABBITMQ, REDIS, trials};

const BUILT_IN: &str = include_str!("../../src/model/default.toml");

pub fn all() -> Vec<Trial> {
    trials![
        a_profile_sets_the_models_numbers,
        a_damaged_profile_is_refused,
        a_result_beyond_its_profile_says_so,
        skipping_ahead_agrees_with_the_model: [DB, RABBITMQ],
        skipping_stops_short_of_a_fault_and_of_a_lag: [DB, REDIS, Need::Time],
        a_backlog_that_cannot_fit_is_refused: [DB, RABBITMQ],
        validate_tells_a_true_profile_from_a_false_one: [DB, Need::Time],
        a_calibrated_profile_runs: [DB, Need::Time],
    ]
}

/// The built-in profile, with a database that takes a fifth of a second to commit.
fn slow_profile() -> String {
    let mut profile: toml::Table = BUILT_IN.parse().unwrap();
    profile["postgres"]["flush"]["median_us"] = 200_000.0.into();
    profile["postgres"]["flush"]["sigma"] = 0.0.into();
    profile.to_string()
}

fn a_profile_sets_the_models_numbers() {
    let workspace = Workspace::new();
    std::fs::create_dir(workspace.path("mine")).unwrap();
    workspace.write("mine/slow.toml", slow_profile()).write("mine/test.toml", "model.profile = 'slow.toml'");
    workspace.run("--json --qps 1 --strategy delay-queue --scenario mine/test.toml").exits(0).row().near(
        "latency_ms.p50",
        200.0,
        0.02,
    );
}

fn a_damaged_profile_is_refused() {
    for (text, cause) in [
        (BUILT_IN.replace("format = 1", "format = 2"), "newer simulate"),
        (BUILT_IN.replace("cores = 2.0", "cores = 0.0"), "cores = 0 is outside"),
        (BUILT_IN.replace("scan_row_us", "scan_us"), "scan_us"),
        ("seed = 1".into(), "simulate calibrate"),
    ] {
        Workspace::new().write("p.toml", text).run("--set model.profile=p.toml").exits(2).says(cause);
    }
}

fn a_result_beyond_its_profile_says_so() {
    Workspace::new()
        .run("--qps 20 --strategy scan --set orders.history=50M")
        .exits(0)
        .says("beyond the profile's measured range: over");
    assert!(simulate("", "--qps 5 --strategy scan").row().0.get("beyond_profile").is_none());
}

fn skipping_ahead_agrees_with_the_model() {
    let scenario = "load = { qps = 100, duration = '4s' }\norders.timeout = '10m'\npayment.never = 0.5\nstrategies = ['dlx']";
    let (model, live) = (
        simulate(scenario, "").row(),
        simulate(scenario, "--live --skip-ahead").exits(0).says("arming timers").row(),
    );
    live.near("skipped_ahead_to_s", 595.0, 0.0).within("latency_ms.p50", 0.0..50.0).near(
        "load.peak_pending",
        60_000.0,
        0.03,
    );
    for figure in
        ["orders.measured", "orders.closed", "load.table_rows", "load.achieved_qps", "db.rows_read_per_s"]
    {
        live.near(figure, model.get(figure), if figure.starts_with("orders") { 0.01 } else { 0.15 });
    }
}

fn skipping_stops_short_of_a_fault_and_of_a_lag() {
    let skipped_to = |scenario: &str| {
        let row = simulate(
            &format!(
                "load = {{ qps = 20, duration = '2s', warmup = '4s' }}\norders.timeout = '40s'\n{scenario}"
            ),
            "--live --skip-ahead",
        )
        .exits(0)
        .row();
        row.get("skipped_ahead_to_s")
    };
    assert_eq!(skipped_to("strategies = ['redis-expiry']"), 31.0);
    assert_eq!(skipped_to("strategies = ['redis-zset']\nfaults = ['pause closer at 38s for 1s']"), 33.0);
    simulate(
        "orders.timeout = '1s'\norders.reminders = ['500ms']",
        "--live --skip-ahead --strategy delay-queue --duration 1s",
    )
    .says("runs in real time");
}

fn a_backlog_that_cannot_fit_is_refused() {
    let huge = "--live --skip-ahead --scenario standard --strategy dlx --qps 200k --set orders.history=2000M";
    Workspace::new().run(huge).exits(1).says("this run needs about");
    Workspace::new().run("--skip-ahead").exits(2).says("needs --live");
}

fn validate_tells_a_true_profile_from_a_false_one() {
    let (workspace, validate) =
        (Workspace::new(), "validate --strategy delay-queue --qps 500 --duration 6s --timeout 1s");
    workspace.run(&format!("{validate} --runs 2 --out true")).exits(0).says("AGREES");
    assert!(
        workspace.read("true/latency.svg").contains("(live)")
            && workspace.read("true/validation.csv").contains("latency_ms.p99")
    );
    workspace
        .write("slow.toml", slow_profile())
        .run(&format!("{validate} --set model.profile=slow.toml"))
        .exits(99)
        .says("MISSES");
}

fn a_calibrated_profile_runs() {
    let workspace = Workspace::new();
    let postgres = ordersim::servers::find(ordersim::scenario::Product::Postgres).unwrap();
    let mut only_postgres = workspace.command("calibrate --out mine.toml");
    std::fs::create_dir(workspace.path("bin")).unwrap();
    std::os::unix::fs::symlink(postgres, workspace.path("bin/postgres")).unwrap();
    crate::command::Finished::from(
        only_postgres.env("SIMULATE_SERVER_PATH", workspace.path("bin")).output().unwrap(),
    )
    .exits(0);
    assert!(workspace.read("mine.toml").contains("built-in figures for MySQL"));
    workspace
        .run("--json --qps 10 --strategy delay-queue --set model.profile=mine.toml")
        .exits(0)
        .row()
        .within("latency_ms.p50", 0.3..20.0);
}
