//! Every verdict in `docs/claims.md` rests on thresholds that its scenarios assert.

use libtest_mimic::Trial;
use ordersim::scenario::builtin;

use crate::command::simulate;
use crate::{Need, trial, trials};

fn claims() -> impl Iterator<Item = &'static str> {
    builtin::all().into_keys().filter(|name| name.starts_with("claims/"))
}

pub fn all() -> Vec<Trial> {
    let rerun = |name: &'static str| {
        let needs: &[Need] = if name.contains("c03") { &[Need::Time] } else { &[] };
        trial(format!("claims::{name}"), needs, move || {
            let rows = simulate("", &format!("--scenario {name}")).exits(0).rows();
            assert!(rows.iter().all(|row| row.value("settings.thresholds") != &serde_json::json!([])));
        })
    };
    claims().map(rerun).chain(trials![the_page_names_every_scenario]).collect()
}

fn the_page_names_every_scenario() {
    let page = include_str!("../../docs/claims.md");
    assert_eq!(
        claims().filter(|name| !page.contains(name.trim_start_matches("claims/"))).collect::<Vec<_>>(),
        [""; 0]
    );
}
