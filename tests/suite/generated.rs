//! Whole scenarios drawn from the JSON Schema, so that every key is tried: none may panic or hang.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use libtest_mimic::Trial;
use ordersim::random::Random;
use ordersim::result::{EngineKind, Run, Verdict, stored};
use ordersim::run::{Unobserved, plan, run_model, strategy_names};
use ordersim::scenario::{Layer, Layers, Schedule, schema};
use ordersim::time::to_seconds;
use ordersim::{gate, report, strategy};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde_json::{Map, Value, json};

use crate::{Need, trial};

pub fn all() -> Vec<Trial> {
    vec![
        trial("generated::five_hundred_scenarios", &[], || try_scenarios(500)),
        trial("generated::ten_thousand_scenarios", &[Need::Time], || try_scenarios(10_000)),
    ]
}

const TIMES: [&str; 10] = ["0s", "1ms", "7ms", "200ms", "1s", "1s", "2s", "3s", "20s", "90s"];

fn pick<T: Clone>(choices: &[T], random: &mut Random) -> T {
    choices.choose(random).unwrap().clone()
}

fn draw(schema: &Value, name: &str, random: &mut Random) -> Value {
    if let Some(forms) = schema.get("anyOf").or(schema.get("oneOf")) {
        return draw(&pick(forms.as_array().unwrap(), random), name, random);
    }
    if let Some(value) = schema.get("const").or_else(|| schema.get("enum")?.as_array()?.choose(random)) {
        return value.clone();
    }
    let time = pick(&TIMES, random);
    let kind = schema["type"].get(0).unwrap_or(&schema["type"]);
    match (kind.as_str().unwrap_or("null"), name) {
        ("object", _) => {
            let is_required =
                |key: &str| schema["required"].as_array().is_some_and(|all| all.contains(&json!(key)));
            let mut table = Map::new();
            for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
                let is_skipped = ["http", "variant", "sweep", "strategies", "profile"]
                    .contains(&key.as_str())
                    || key.starts_with("delay_")
                    || key.starts_with("redis_");
                if is_required(key)
                    || (!is_skipped && random.random_bool(if name.is_empty() { 0.6 } else { 0.25 }))
                {
                    table.insert(key.clone(), draw(inner, key, random));
                }
            }
            table.retain(|_, value| !value.is_null());
            table.into()
        }
        ("array", "points") => json!([[0.5, "100ms"], [1, time]]),
        ("array", _) => {
            (0..random.random_range(0..3)).map(|_| draw(&schema["items"], name, random)).collect()
        }
        ("boolean", _) => random.random_bool(0.5).into(),
        ("integer", _) => pick(&[0, 1, 1, 1, 2, 2, 3, 3, 10, 10, 64, 200], random).into(),
        ("number", _) if schema["maximum"] == 1 => pick(&[0.0, 0.01, 0.3, 0.9, 1.0], random).into(),
        ("number", _) => pick(&[0.01, 0.5, 1.0, 3.0, 10.0], random).into(),
        ("string", "faults") => {
            let [kind, target, at] = [
                &["crash", "pause", "cut"][..],
                &["shop", "closer", "db", "shop", "closer", "db", "redis", "rabbitmq", "rocketmq"],
                &["0s", "500ms", "due", "due-1ms", "due+200ms"],
            ]
            .map(|words| pick(words, random));
            format!("{kind} {target} at {at} for {time}").into()
        }
        ("string", "thresholds") => {
            pick(&["latency_ms.p99 < 1s", "db.busy > 0", "violations.never_closed <= 5"], random).into()
        }
        ("string", "memory_limit") => pick(&["1B", "4GiB"], random).into(),
        ("string", "clock_offset" | "expires") => format!("{}{time}", pick(&["", "-"], random)).into(),
        ("string", _) => time.into(),
        _ => Value::Null,
    }
}

/// Whether it ran, and was not refused.
fn try_scenario(text: &str, orders: f64) -> bool {
    let Ok(mut scenario) = Layers(vec![Layer::parse("generated", text).unwrap()]).scenario() else {
        return false;
    };
    if scenario.check_limits().is_err() {
        return false;
    }
    scenario.load.qps = (orders / to_seconds(Schedule::of(&scenario).nominal_length())).min(5000.0);
    let Ok(rows) = plan(&scenario, &[]) else { return false };
    let mut run =
        Run { results: run_model(&rows, &Unobserved).unwrap().rows, ..Run::new(EngineKind::Model, scenario) };
    gate::judge(&mut run);
    for row in run.results.iter().filter(|row| row.verdict != Verdict::Skipped) {
        let (orders, latency) = (&row.figures.orders, &row.figures.latency_ms);
        assert!(
            orders.paid + orders.closed <= orders.measured
                && latency.samples + latency.unclosed <= orders.measured
        );
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(stored::RESULT), report::json(&run).unwrap()).unwrap();
    assert_eq!(
        report::terminal::render(&stored::load(folder.path()).unwrap()),
        report::terminal::render(&run)
    );
    if orders == 1.0 {
        report::draw(&run, &report::Folder::claim(Some(folder.path()), true).unwrap()).unwrap();
    }
    true
}

/// Draws until this many have been run; those that are refused come on top.
fn try_scenarios(wanted: usize) {
    let schema = schema(&strategy_names());
    let outcome = |seed: u64| {
        let random = &mut Random::seed_from_u64(seed);
        let mut keys = draw(&schema, "", random);
        keys["strategies"] = json!([pick(&strategy::names(), random)]);
        let text = toml::to_string(&keys).unwrap();
        let quick = "orders.timeout = '2s'\nload.duration = '3s'\nscan.interval = '1s'\npayment.delay.kind = 'uniform'";
        let layers =
            Layers(vec![Layer::parse("quick", quick).unwrap(), Layer::parse("drawn", &text).unwrap()]);
        let text = layers.scenario().map_or(text, |scenario| toml::to_string(&scenario).unwrap());
        let orders = if seed.is_multiple_of(50) { 1.0 } else { pick(&[3.0, 30.0, 300.0, 1000.0], random) };
        let ((done, ending), copy) = (mpsc::channel(), text.clone());
        thread::spawn(move || done.send(try_scenario(&copy, orders)));
        ending
            .recv_timeout(Duration::from_secs(120))
            .unwrap_or_else(|cause| panic!("seed {seed}, {orders} orders: {cause}\n{text}"))
    };
    let (mut ran, mut drawn) = (0, 0);
    while ran < wanted {
        let seeds = drawn..drawn + (wanted - ran).max(20) as u64;
        // A pool of its own, as reports are drawn on the global one.
        let pool = rayon::ThreadPoolBuilder::new().build().unwrap();
        ran += pool.install(|| seeds.clone().into_par_iter().filter(|&seed| outcome(seed)).count());
        drawn = seeds.end;
        assert!(5 * ran as u64 >= drawn || drawn < 100, "only {ran} of {drawn} were accepted");
    }
    print!("({ran} ran, {} refused) ", drawn - ran as u64);
}
