//! Seeded mutations of good input, through each parser that we wrote: an error is fine, a panic is not.

use std::panic::{AssertUnwindSafe, catch_unwind};

use libtest_mimic::Trial;
use ordersim::live::Endpoint;
use ordersim::random::Random;
use ordersim::result::stored;
use ordersim::run::http::FaultCommand;
use ordersim::scenario::{
    Bytes, Fault, Layer, Layers, Levels, Offset, Server, Shard, Threshold, builtin, parse_number,
};
use ordersim::study::fit::{Request, fit};
use ordersim::{gate, report, run, timestamps};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::command::Workspace;
use crate::{Need, trial};

type Seeds = fn() -> Vec<String>;
/// Says whether the input was accepted.
type Parser = fn(&[u8]) -> bool;

pub fn all() -> Vec<Trial> {
    let targets: [(&str, u32, Seeds, Parser); 5] = [
        ("values", 50_000, values, value),
        ("times", 50_000, times, |cell| {
            matches!(timestamps::read(cell), timestamps::Cell::Time([Some(_), _]))
        }),
        ("exports", 2_000, || vec![crate::fit::clean()], export),
        ("scenarios", 3_000, scenarios, scenario),
        ("results", 1_000, results, result),
    ];
    let trials = targets.into_iter().flat_map(|(name, cases, seeds, parser)| {
        [
            trial(format!("fuzz::{name}"), &[], move || fuzz(&seeds(), cases, parser)),
            trial(format!("fuzz::{name}_at_length"), &[Need::Time], move || {
                fuzz(&seeds(), 30 * cases, parser)
            }),
        ]
    });
    trials.collect()
}

const PIECES: [&str; 32] = [
    "",
    " ",
    "\n",
    "\r\n",
    "\0",
    "\"",
    "-",
    "+",
    ".",
    ",",
    ":",
    "/",
    "=",
    "{",
    "}",
    "[]",
    "0",
    "9",
    "99999",
    "1e308",
    "9223372036854775807",
    "18446744073709551615",
    "nan",
    "null",
    "%",
    "k",
    "d",
    "é",
    "年",
    "İ",
    "\u{feff}",
    "due",
];

fn fuzz(seeds: &[String], cases: u32, parser: Parser) {
    let (random, mut accepted) = (&mut Random::seed_from_u64(1), 0);
    for _ in 0..cases {
        let mut input = seeds.choose(random).unwrap().clone().into_bytes();
        for _ in 0..random.random_range(1..4) {
            let (mut start, mut length) = (random.random_range(0..=input.len()), random.random_range(0..3));
            // Half of the time a whole number is replaced, which keeps the syntax.
            if random.random_bool(0.5) {
                start += input[start..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
                length = input[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            }
            let piece = if random.random_bool(0.05) {
                vec![random.random()]
            } else {
                PIECES.choose(random).unwrap().as_bytes().into()
            };
            input.splice(start..input.len().min(start + length), piece);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| parser(&input)));
        let changed = || {
            String::from_utf8_lossy(&input)
                .lines()
                .filter(|line| !seeds.iter().any(|seed| seed.lines().any(|own| own == *line)))
                .collect::<Vec<_>>()
                .join("\n")
        };
        accepted += u32::from(outcome.unwrap_or_else(|_| panic!("on these lines:\n{}", changed())));
    }
    assert!((cases / 100..cases).contains(&accepted), "{accepted} of {cases} were accepted");
}

fn values() -> Vec<String> {
    let seeds = [
        "crash closer at due+5m for 30s",
        "latency_ms.p99 <= 1.5s",
        "timer_memory_bytes < 4GiB",
        "-1h 30min",
        "1s 5s 30m",
        "4GiB",
        "2/3",
        "10.5k",
        "due+5s: true",
        "postgres://me:secret@127.0.0.1:5432/shop?sslmode=disable",
    ];
    seeds.map(String::from).into()
}

fn value(input: &[u8]) -> bool {
    fn reads_back<T: std::str::FromStr + ToString + PartialEq>(text: &str) -> bool {
        let parsed = text.parse::<T>().ok();
        parsed.inspect(|value| assert!(value.to_string().parse().ok().as_ref() == Some(value))).is_some()
    }
    let text = &*String::from_utf8_lossy(input);
    let written = [
        reads_back::<Fault>,
        reads_back::<Threshold>,
        reads_back::<Offset>,
        reads_back::<Levels>,
        reads_back::<Bytes>,
        reads_back::<Shard>,
    ];
    written.map(|check| check(text)).contains(&true)
        | parse_number(text).is_ok()
        | text.parse::<FaultCommand>().is_ok()
        | Endpoint::parse(Server::Db, text).is_ok()
}

fn times() -> Vec<String> {
    [
        "2026-03-13 09:05:07.123+08:00",
        "13.03.2026 9:05",
        "3/4/26 11:05:07 PM",
        "1773392707000",
        "46094.378",
        "2026年3月13日 09:05:07",
    ]
    .map(String::from)
    .into()
}

fn export(input: &[u8]) -> bool {
    let fitted = fit(input, &Request { created: None, paid: None, dates: None });
    fitted
        .map(|fitted| Layers(vec![Layer::parse("fitted", &fitted.scenario()).unwrap()]).scenario().unwrap())
        .is_ok()
}

fn scenarios() -> Vec<String> {
    let own_service = std::iter::repeat_n(include_str!("../../examples/shop/scenario.toml"), 10);
    builtin::all().into_values().chain(own_service).map(String::from).collect()
}

fn scenario(input: &[u8]) -> bool {
    let Ok(layer) = Layer::parse("mutated", &String::from_utf8_lossy(input)) else { return false };
    let layers = Layers(vec![layer]);
    layers
        .scenario()
        .and_then(|scenario| run::plan(&scenario, &[]))
        .map_err(|invalid| layers.blame(invalid))
        .is_ok()
}

fn results() -> Vec<String> {
    let flags = "--json --scenario quick --qps 20 --duration 1s --strategy dlx --set close.guard=none --fault 'cut db at 0s for 100ms'";
    vec![Workspace::new().run(flags).exits(3).stdout]
}

fn result(input: &[u8]) -> bool {
    let workspace = Workspace::new();
    let Ok(mut run) = stored::load(&workspace.write(stored::RESULT, input).path("")) else { return false };
    gate::judge(&mut run);
    !report::terminal::render(&run).is_empty()
}
