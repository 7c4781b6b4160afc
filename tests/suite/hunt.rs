//! Searches on the model: hunts, the survival matrix and the incidents.

use libtest_mimic::Trial;

use crate::command::{Workspace, simulate};
use crate::{Need, trial, trials};

pub fn all() -> Vec<Trial> {
    let incidents =
        ordersim::scenario::builtin::all().into_keys().filter(|name| name.starts_with("incidents/"));
    let incidents =
        incidents.map(|name| trial(format!("hunt::{name}"), &[], move || shows_fault_and_cure(name)));
    let rest = trials![
        a_hunt_shrinks_a_flaw_in_each_tutorial_design,
        a_hunt_finds_what_only_a_fault_shows,
        hardened_designs_survive_a_short_hunt,
        hardened_designs_survive_ten_thousand_schedules: [Need::Time],
        the_matrix_shows_what_each_fault_loses,
        a_restart_counts_in_the_ranking,
        the_grace_that_is_named_avoids_late_callbacks, a_grace_hides_nothing, later_settings_win_over_variants];
    incidents.chain(rest).collect()
}

fn shows_fault_and_cure(name: &str) {
    let rows = simulate("", &format!("--scenario {name}")).exits(0).rows();
    assert!(
        rows.len() == 2 && rows.iter().all(|row| row.value("settings.thresholds") != &serde_json::json!([]))
    );
}

fn assert_small_replays(workspace: &Workspace, finds: usize, most_faults: usize) {
    for number in 1..=finds {
        let row = workspace.run(&format!("--json --scenario found/hunt-{number}.toml")).exits(3).row();
        row.within("cost.orders", 1.0..=8.0);
        assert!(row.value("faults").as_array().unwrap().len() <= most_faults);
    }
}

fn a_hunt_shrinks_a_flaw_in_each_tutorial_design() {
    let workspace = Workspace::new();
    let found = workspace.run("hunt --scenario tutorial --out found").exits(3);
    assert!(!found.stdout.contains("no violation"), "{}", found.stdout);
    assert_small_replays(&workspace, ordersim::strategy::ALL.len(), 1);
}

fn a_hunt_finds_what_only_a_fault_shows() {
    let workspace = Workspace::new();
    workspace.run("hunt --strategy dlx --out found").exits(3).says("never closed").says("crash ");
    assert_small_replays(&workspace, 1, 1);
}

fn hardened_designs_survive_a_short_hunt() {
    for more in ["", "--scenario alipay"] {
        Workspace::new()
            .run(&format!("hunt --scenario hardened {more} --schedules 60"))
            .exits(0)
            .says("no violation in 60 schedules");
    }
}

fn hardened_designs_survive_ten_thousand_schedules() {
    Workspace::new().run("hunt --scenario hardened").exits(0).says("10,000 schedules");
}

fn the_matrix_shows_what_each_fault_loses() {
    let (workspace, survival) =
        (Workspace::new(), "--scenario survival --qps 10 --strategy scan,delay-queue,redis-expiry");
    let plain = workspace.run(&format!("{survival} --out plain")).exits(3);
    let cells = |fault: &str| -> Vec<String> {
        let line = plain.stdout.lines().find_map(|line| line.strip_prefix(fault)).unwrap();
        line.split("  ").filter_map(|cell| Some(cell.split_whitespace().next()?.into())).collect()
    };
    assert_eq!(cells("crash closer at due+5s for 10s"), ["late", "lost", "lost"]);
    assert_eq!(cells("crash redis at 5s for 10s"), ["lost"]);
    assert!(workspace.read("plain/report.html").contains("pause db at 5s for 10s"));
    workspace.run(&format!("{survival} --scenario hardened")).exits(0);
}

fn a_restart_counts_in_the_ranking() {
    let compared =
        Workspace::new().run("--qps 10 --strategy delay-queue,dlx,redis-expiry --out run").exits(0);
    compared.says("ranking: dlx > redis-expiry > delay-queue");
    let rows = simulate(
        "variant = [{ label = 'a' }, { label = 'b', delay-queue.reload = true }]",
        "--qps 10 --strategy delay-queue",
    )
    .rows();
    let clogged = "scan = { paging = 'one-page', page = 20 }\nfaults = ['pause db at 1m for 1s']";
    simulate(clogged, "--qps 1 --strategy scan").row().near("restart_loss", 0.0, 0.0);
    rows[0].near("restart_loss", 1.0, 0.001);
    rows[1].near("restart_loss", 0.0, 0.0);
}

fn the_grace_that_is_named_avoids_late_callbacks() {
    let with_grace = |grace_ms: f64| {
        simulate("", &format!("--scenario wechat-pay --strategy dlx --qps 50 --set close.grace={grace_ms}ms"))
            .row()
    };
    let needed = with_grace(0.0).within("wrongly_cancelled_by.late_callback", 10.0..).get("grace_needed_ms");
    assert_eq!(with_grace(needed).value("verdict"), "pass");
    assert_eq!(with_grace(needed - 100.0).value("verdict"), "fail");
}

fn a_grace_hides_nothing() {
    let graced =
        |more: &str| simulate("close.grace = '10m'", &format!("--qps 10 --strategy redis-expiry {more}"));
    graced("").exits(0).row().within("restart_loss", 0.005..0.03);
    graced("--fault 'crash closer at due+1m for 30s'").exits(3);
    Workspace::new()
        .run("hunt --strategy scan --set close.guard=check-then-act --set close.grace=10m")
        .exits(3);
}

fn later_settings_win_over_variants() {
    let row = simulate("close.guard = 'cas'", "--scenario tutorial --strategy scan --qps 10").exits(0).row();
    assert_eq!(
        (row.value("settings.close.guard"), row.value("settings.scan.paging")),
        (&"cas".into(), &"all".into())
    );
}
