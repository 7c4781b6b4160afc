//! The files that a run leaves, and the commands that read them.

use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};
use libtest_mimic::Trial;
use serde_json::Value;

use crate::command::Workspace;
use crate::{DB, trials};

pub fn all() -> Vec<Trial> {
    trials![
        a_report_opens_with_the_answer,
        the_timeline_files_hold_every_close,
        labels_stay_text_everywhere,
        a_sweep_has_a_row_for_each_combination,
        a_bad_sweep_is_explained,
        saved_runs_are_redrawn_merged_and_judged_again,
        a_damaged_result_is_refused,
        any_order_can_be_explained_on_the_model,
        any_order_can_be_explained_live: [DB],
    ]
}

const QUICK: &str = "--scenario quick --qps 200";
const PLOTS: [&str; 5] = ["latency", "histograms", "timeline", "trade-off", "violations"];

fn a_report_opens_with_the_answer() {
    let workspace = Workspace::new();
    workspace.run("--qps 50 --out run --threshold 'latency_ms.p99 < 90s'").exits(99).says("ranking: ");
    let page = workspace.read("run/report.html");
    let place = |text: &str| page.find(text).unwrap_or_else(|| panic!("no `{text}`"));
    let order = [
        "FAIL",
        "<b>dlx</b>",
        "<b>scan</b>",
        "The trade-off: ",
        "“scan” is lighter",
        "Not ranked: redis-expiry (failed)",
        "did not test",
        "<table>",
        "<svg",
        "simulate --qps 50",
    ];
    assert!(order.map(place).is_sorted());
    assert!(
        page.len() < 3 << 20
            && !page.contains("<script")
            && !page.contains("src=")
            && !page.contains("href=")
    );
    for plot in PLOTS {
        roxmltree::Document::parse(&workspace.read(&format!("run/{plot}.svg"))).unwrap();
        assert!(std::fs::read(workspace.path(&format!("run/{plot}.png"))).unwrap().starts_with(b"\x89PNG"));
    }
    let junit = workspace.read("run/junit.xml");
    let junit = roxmltree::Document::parse(&junit).unwrap();
    let failed = junit.descendants().filter(|node| node.has_tag_name("failure"));
    let failed: Vec<_> = failed.map(|node| node.parent().unwrap().attribute("classname").unwrap()).collect();
    assert_eq!(failed, ["redis-expiry"]);
    assert!(workspace.read("run/summary.md").contains("| redis-expiry | fail |"));
}

fn the_timeline_files_hold_every_close() {
    let workspace = Workspace::new();
    let row = workspace
        .run(&format!("{QUICK} --strategy dlx --set dlx.queue_ttl=4s --out run --json"))
        .exits(3)
        .row();
    let closes = row.get("violations.closed_early") + row.get("unmeasured_violations.closed_early");
    let text = workspace.read("run/timeline.csv");
    let lines = csv::Reader::from_reader(text.as_bytes()).into_records();
    assert_eq!(lines.map(|line| line.unwrap()[4].parse::<f64>().unwrap()).sum::<f64>(), closes);

    let (log, mut logged) = (workspace.read("run/latency.hlog"), 0);
    for entry in IntervalLogIterator::new(log.as_bytes()) {
        let LogEntry::Interval(interval) = entry.unwrap() else { continue };
        assert_eq!(interval.tag().unwrap().as_str(), "1-dlx.early");
        let bytes =
            base64::Engine::decode(&base64::prelude::BASE64_STANDARD, interval.encoded_histogram()).unwrap();
        let histogram: hdrhistogram::Histogram<u64> =
            hdrhistogram::serialization::Deserializer::new().deserialize(&mut &bytes[..]).unwrap();
        assert!((980_000..1_010_000).contains(&histogram.max()));
        logged += histogram.len();
    }
    assert_eq!(logged as f64, closes);
}

fn labels_stay_text_everywhere() {
    let label = r#"=1+1 <script>alert("x")</script> | [a](http://b) @team ../../up & 'q'"#;
    let workspace = Workspace::new();
    workspace.write(
        "test.toml",
        format!("[[variant]]\nstrategy = 'dlx'\nclose.guard = 'none'\nlabel = {label:?}"),
    );
    workspace.run(&format!("{QUICK} --scenario test.toml --out run")).exits(3);
    for file in ["report.html", "summary.md", "junit.xml", "latency.svg", "latency.hlog"] {
        assert!(!workspace.read(&format!("run/{file}")).contains("<script"), "{file}");
    }
    for file in ["junit.xml", "latency.svg"] {
        let text = workspace.read(&format!("run/{file}"));
        let document = roxmltree::Document::parse(&text).unwrap();
        assert!(
            document
                .descendants()
                .any(|node| node.attribute("name").or(node.text()).is_some_and(|text| text.contains(label))),
            "{file}"
        );
    }
    let summary = workspace.read("run/summary.md");
    assert!(["[a]", "@team", "://", "> |"].iter().all(|markup| !summary.contains(markup)), "{summary}");
    assert!(workspace.read("run/timeline.csv").lines().skip(1).all(|line| line.starts_with("\"'=1+1")));
    assert_eq!(workspace.path("").read_dir().unwrap().count(), 2);
}

fn a_sweep_has_a_row_for_each_combination() {
    let workspace = Workspace::new();
    workspace.write(
        "test.toml",
        "strategies = ['scan']\n[sweep]\nload.qps = [100, 200]\n'scan.interval' = ['9s']",
    );
    let arguments = "--scenario quick --scenario test.toml --sweep scan.interval=1s,4s --out run --json";
    let rows = workspace.run(arguments).exits(0).rows();
    assert_eq!(rows.len(), 4);
    assert_eq!(rows[3].value("label"), "scan, load.qps=200, scan.interval=4s");
    rows[0].near("load.achieved_qps", 100.0, 0.1).near("latency_ms.mean", 500.0, 0.15);
    rows[3].near("load.achieved_qps", 200.0, 0.1).near("latency_ms.mean", 2000.0, 0.15);
    assert!(workspace.read("run/sweep-2.svg").contains("against scan.interval"));
    workspace.run(&format!("{QUICK} --out run --force")).exits(0);
    assert!(!workspace.path("run/sweep.png").exists());
}

fn a_bad_sweep_is_explained() {
    let workspace = Workspace::new();
    workspace.write("own.toml", "[[variant]]\nclose.batch = 7");
    let many = (1..=101).map(|number| number.to_string()).collect::<Vec<_>>().join(",");
    for (arguments, cause) in [
        ("--sweep load.qsp=1,2", "did you mean `qps`"),
        ("--sweep load.qps=1,0", "at load.qps=0"),
        ("--sweep load.qps=1,1", "twice"),
        ("--sweep load.qps=", "list of values"),
        ("--sweep load.qps", "KEY=V1,V2"),
        ("--sweep strategies=scan,dlx", "cannot be swept"),
        ("--scenario own.toml --sweep close.batch=1,2", "also swept"),
        (&format!("--sweep seed={many}"), "limit of 500 rows"),
    ] {
        workspace.run(arguments).exits(2).says(cause);
    }
}

fn saved_runs_are_redrawn_merged_and_judged_again() {
    let workspace = Workspace::new();
    workspace.run(&format!("{QUICK} --strategy scan --out a --threshold 'latency_ms.p50 < 1ms'")).exits(99);
    workspace.run(&format!("{QUICK} --strategy scan --out b --set scan.interval=1s")).exits(0);
    let (result, page) = (workspace.read("a/result.json"), workspace.read("a/report.html"));
    workspace.write("a/report.html", "").run("report a").exits(99);
    workspace.run("report a --threshold 'latency_ms.p50 < 2s'").exits(0);
    assert!((result, page) == (workspace.read("a/result.json"), workspace.read("a/report.html")));

    let both = workspace
        .run("report a b/result.json --threshold 'latency_ms.p50 < 700ms' --out both --json")
        .exits(99);
    let verdicts: Vec<String> =
        both.rows().iter().map(|row| format!("{} {}", row.value("label"), row.value("verdict"))).collect();
    assert_eq!(verdicts, [r#""a: scan" "fail""#, r#""b: scan" "pass""#]);
    workspace.run("explain both 7 --row 'b: scan'").exits(0).says("Order 7 in b: scan");
    workspace.run("report a --out b").exits(2).says("--force");
    workspace.run("report a a").exits(2).says("twice");
}

fn a_damaged_result_is_refused() {
    let workspace = Workspace::new();
    workspace.run(&format!("{QUICK} --strategy scan --out run")).exits(0);
    let whole = workspace.read("run/result.json");
    let with = |path: &str, value: Value| {
        let mut json: Value = serde_json::from_str(&whole).unwrap();
        *json.pointer_mut(path).unwrap() = value;
        json.to_string()
    };
    for (text, cause) in [
        (whole[..whole.len() / 2].to_string(), "cut short"),
        ("[1]".into(), "not a result"),
        (with("/format", 99.into()), "newer simulate"),
        (with("/results/0/latency_us/late", "AAAA".into()), "damaged histogram"),
        (with("/results/0/latency_us/late", "".into()), "do not add up"),
        (with("/results/0/settings/orders/timeout", Value::Array(vec![])), "orders.timeout"),
        (with("/results/0/timeline/step_s", 0.into()), "no step"),
    ] {
        workspace.write("bad.json", text);
        for command in ["report bad.json", "explain bad.json 1", "--baseline bad.json"] {
            workspace.run(command).exits(2).says("bad.json").says(cause);
        }
    }
}

fn explains(engine: &str) {
    let workspace = Workspace::new();
    let racy = "--set close.guard=check-then-act --set close.work=10ms --set 'payment.near_deadline={share=0.5,within=\"10ms\"}'";
    let run =
        format!("{QUICK} {engine} --duration 2s --timeout 1s --strategy delay-queue {racy} --out run --json");
    let witness = workspace.run(&run).exits(3).row().get("witnesses.0.order");
    let story = workspace.run(&format!("explain run {witness}")).exits(0).says("wrongly cancelled").stdout;
    let place = |text: &str| story.find(text).unwrap_or_else(|| panic!("no `{text}` in {story}"));
    assert!(["the payment is committed", "closed, with a payment recorded"].map(place).is_sorted());
    assert!(["reads it as unpaid", "with no condition", "the close is committed"].map(place).is_sorted());
    assert!(workspace.read("run/report.html").contains("with no condition"));
    workspace
        .run("explain run 200")
        .exits(0)
        .says("Order 200")
        .says("is handed the order")
        .says("The store ends");
    workspace.run("explain run 99999").exits(2).says("no order 99999");
    workspace.run("explain run 1 --row dlay").exits(2).says("did you mean `delay-queue`");
}

fn any_order_can_be_explained_on_the_model() {
    explains("");
}

fn any_order_can_be_explained_live() {
    explains("--live");
}
