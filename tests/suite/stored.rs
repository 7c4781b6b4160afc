//! What users saved with a release still opens. The files in `tests/stored` are never changed.

use libtest_mimic::Trial;

use crate::command::Workspace;
use crate::trials;

pub fn all() -> Vec<Trial> {
    trials![format_1_opens_whole]
}

fn format_1_opens_whole() {
    let workspace = Workspace::new();
    std::os::unix::fs::symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/1"), workspace.path("old"))
        .unwrap();
    let saved: serde_json::Value = serde_json::from_str(&workspace.read("old/live/result.json")).unwrap();
    let opened = workspace.run("report old/live --out new --json").exits(3).row();
    let figures = saved["results"][0].as_object().unwrap().iter().filter(|(key, _)| *key != "journal");
    figures.for_each(|(key, value)| assert_eq!(opened.value(key), value, "{key}"));

    workspace.run("explain old/live 0").exits(0).says("timer");
    workspace.run("report old/live --baseline old/live --out gated").exits(3).says("as in the baseline");
    let merged = workspace.run("report old/shard-0 old/shard-1 --out merged --json").exits(3).row();
    assert_eq!(merged.value("orders.measured"), opened.value("orders.measured"));
    workspace.run("report old/hunt --out found").exits(3).says("dlx: never closed");
    workspace.run("--scenario old/scenario.toml --set model.profile=old/profile.toml").exits(3);
}
