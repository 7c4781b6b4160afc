//! Runs every command in the README and the docs. A comment `# exits N` says what one should end with.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;
use ordersim::result::{format, stored};
use ordersim::scenario::schema;
use serde_json::Value;

use crate::command::{Finished, Workspace};
use crate::{DB, Need, RABBITMQ, REDIS, ROCKETMQ, trial, trials};

pub fn all() -> Vec<Trial> {
    let mut pages: Vec<_> = fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path()).collect();
    pages.sort();
    pages.extend(["README.md", "reports/README.md"].map(Into::into));
    let checks = trials![
        the_reference_names_every_key,
        the_reference_names_every_figure,
        imports_run_one_way,
        the_readmes_table_and_the_reference_are_current
    ];
    pages.iter().flat_map(|page| of_page(page)).chain(checks).collect()
}

/// Each `sh` block, and each command with flags in a line of text, by line number.
fn commands(text: &str) -> Vec<(usize, Vec<String>)> {
    let (mut found, mut lines) = (Vec::new(), text.lines().zip(1..));
    while let Some((line, number)) = lines.next() {
        if line == "```sh" {
            found.push((
                number,
                lines.by_ref().map(|line| line.0.to_string()).take_while(|line| line != "```").collect(),
            ));
        }
        let spans = line.split('`').skip(1).step_by(2);
        found.extend(
            spans
                .filter(|span| {
                    span.starts_with("simulate --") || (span.starts_with("simulate ") && span.contains(" --"))
                })
                .map(|span| (number, vec![span.into()])),
        );
    }
    found
}

fn of_page(page: &Path) -> Vec<Trial> {
    let as_trial = |(number, lines): (usize, Vec<String>)| {
        let has = |words: &[&str]| {
            lines.iter().any(|line| words.iter().any(|word| line.split('#').next().unwrap().contains(word)))
        };
        let needs: &[Need] = if has(&["docker", "kubectl", "cargo install", "scripts/bench"]) {
            &[Need::ByHand]
        } else if has(&["--live", "calibrate", "validate"]) {
            &[Need::Time, DB, REDIS, RABBITMQ, ROCKETMQ]
        } else if has(&["survival", "10000", "12000"]) {
            &[Need::Time]
        } else {
            &[]
        };
        trial(format!("manual::{}:{number}", page.display()), needs, move || run(&lines))
    };
    commands(&fs::read_to_string(page).unwrap()).into_iter().map(as_trial).collect()
}

fn run(lines: &[String]) {
    let workspace = Workspace::new();
    workspace.write("orders.csv", crate::fit::clean());
    fs::create_dir(workspace.path("reports")).unwrap();
    // `scripts/test` is what is running now.
    for line in lines.iter().filter(|line| !line.starts_with("scripts/test")) {
        let expected = line
            .split_once("# exits ")
            .map_or(0, |(_, rest)| rest.split(':').next().unwrap().parse().unwrap());
        let line = line.replace("cargo run --release --", "simulate");
        Finished::from(workspace.program("sh").args(["-c", &line]).output().unwrap()).exits(expected);
    }
}

/// The dotted paths of an object's entries, down to this depth.
fn paths(value: &Value, entries: fn(&Value) -> &Value, depth: u32) -> Vec<String> {
    let inner = entries(value).as_object().into_iter().flatten().filter(|_| depth > 0);
    let named = inner.flat_map(|(key, child)| match paths(child, entries, depth - 1) {
        below if below.is_empty() => vec![key.clone()],
        below => below.iter().map(|rest| format!("{key}.{rest}")).collect(),
    });
    named.collect()
}

fn the_reference_names_every_key() {
    let (page, http) = (include_str!("../../docs/scenarios.md"), include_str!("../../docs/http.md"));
    let mut keys = paths(&schema(&[]), |schema| &schema["properties"], 2);
    assert!(keys.len() > 80);
    keys.retain(|key| match key.strip_prefix("http.") {
        Some(key) => !http.contains(&format!("`{key}`")),
        None => {
            !page.contains(&format!("`{key}`")) && !key.starts_with("delay_") && !key.starts_with("redis_")
        }
    });
    assert_eq!(keys, [""; 0]);
}

fn the_reference_names_every_figure() {
    let mut row = Workspace::new().run("--json --scenario quick --strategy dlx --qps 10").row().0;
    ["settings", "latency_us", "timeline"].iter().for_each(|whole| row[whole] = Value::Null);
    let mut figures = paths(&row, |value| value, 2);
    assert!(figures.len() > 80);
    let page = include_str!("../../docs/results.md");
    figures.retain(|figure| !figure.split('.').all(|part| page.contains(&format!("`{part}`"))));
    assert_eq!(figures, [""; 0]);
}

fn the_readmes_table_and_the_reference_are_current() {
    let (saved, readme) =
        (stored::load(Path::new("reports/model")).unwrap(), fs::read_to_string("README.md").unwrap());
    let fresh = Workspace::new().run("--json").exits(0).rows();
    assert_eq!(fresh.len(), saved.results.len());
    for (fresh, saved) in fresh.iter().zip(&saved.results) {
        let cells = ["latency_ms.p50", "latency_ms.p99", "db.busy", "restart_loss"].map(|name| {
            let reading = saved.figures.metrics().read(name);
            fresh.near(name, reading.value().unwrap(), 0.01);
            format::metric(name, reading)
        });
        let line = format!("| `{}` | {} |", saved.label, cells.join(" | "));
        assert!(readme.contains(&line), "{line}");
    }
}

/// A module may use only those in the rows above its own in the table of `docs/architecture.md`.
fn imports_run_one_way() {
    let rows = include_str!("../../docs/architecture.md").lines().filter(|line| line.starts_with("| `"));
    let layers: Vec<Vec<&str>> =
        rows.map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2).collect()).collect();
    let layer = |module: &str| layers.iter().position(|layer| layer.contains(&module));
    let (mut pending, mut upward) = (vec![Path::new("src").to_owned()], Vec::new());
    while let Some(path) = pending.pop() {
        pending.extend(path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()));
        let module = path.iter().nth(1).map_or("lib", |name| name.to_str().unwrap().trim_end_matches(".rs"));
        if path.is_dir() || ["lib", "main"].contains(&module) {
            continue;
        }
        let own = layer(module).unwrap_or_else(|| panic!("`{module}` is not in the table"));
        for rest in fs::read_to_string(&path).unwrap().split("crate::").skip(1) {
            let end = rest.find(
                |letter: char| if rest.starts_with('{') { letter == '}' } else { !letter.is_alphabetic() },
            );
            let used = rest[..end.unwrap()]
                .split(['{', ',', ' '])
                .filter(|&used| used != module && layer(used) >= Some(own));
            upward.extend(used.map(|used| format!("{} uses {used}", path.display())));
        }
    }
    assert_eq!(upward, [""; 0]);
}
