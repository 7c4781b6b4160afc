//! A run against an earlier one, with a tolerance of 10% and a least change of 50 ms.

use super::*;
use crate::result::{Change, Interval, Sharding, Split, TimeoutFigures};
use crate::scenario::{Shard, Span};
use crate::time::MINUTE;
use EngineKind::{Live, Model};

fn reference(run: Run) -> Reference {
    Reference { run, source: "base".into(), tolerance: 0.1, min_change_ms: 50.0 }
}

fn compared(before: Run, mut after: Run) -> Run {
    reference(before).compare(&mut after);
    judge(&mut after);
    after
}

/// The exit code when one figure moves.
fn moved(engine: EngineKind, set: impl Fn(&mut Row, f64), before: f64, after: f64) -> Exit {
    let run = |value| {
        run_with(&[], |row| {
            row.engine = engine;
            set(row, value);
        })
    };
    exit(&compared(run(before), run(after)))
}

fn p50(row: &mut Row, value: f64) {
    row.figures.latency_ms.p50 = Some(value);
}

fn busy(row: &mut Row, value: f64) {
    row.figures.db.busy = Some(value);
}

fn rows_read(row: &mut Row, value: f64) {
    row.figures.db.rows_read_per_s = Some(value);
}

const WITHIN_THEN_BEYOND: [Exit; 2] = [Exit::Passed, Exit::Failed];

#[test]
fn on_the_model_lateness_and_load_may_rise_by_the_tolerance() {
    let figures: [fn(&mut Row, f64); 7] = [
        p50,
        busy,
        rows_read,
        |row, value| row.figures.latency_ms.p99 = Some(value),
        |row, value| row.figures.db.statements_per_s = Some(value),
        |row, value| row.figures.db.rows_written_per_s = Some(value),
        |row, value| {
            let mut figures = TimeoutFigures::default();
            figures.latency_ms.p50 = Some(value);
            row.figures.by_timeout.insert("15m".into(), figures);
        },
    ];
    for (index, set) in figures.into_iter().enumerate() {
        let exits = [1.0, 220.0, 221.0].map(|after| moved(Model, set, 200.0, after));
        assert_eq!(exits, [Exit::Passed, Exit::Passed, Exit::Failed], "figure {index}");
    }
    assert_eq!([-180.0, -179.0].map(|after| moved(Model, p50, -200.0, after)), WITHIN_THEN_BEYOND);
}

#[test]
fn the_rate_may_rise_freely_and_fall_by_the_tolerance() {
    let rate = |row: &mut Row, value| row.figures.load.achieved_qps = value;
    let exits = [900.0, 180.0, 179.0].map(|after| moved(Model, rate, 200.0, after));
    assert_eq!(exits, [Exit::Passed, Exit::Passed, Exit::Failed]);
}

#[test]
fn a_violation_that_a_threshold_allows_may_not_rise_at_all() {
    let lose = |row: &mut Row, count: f64| {
        row.settings.thresholds.push("violations.never_closed < 999".parse().unwrap());
        row.figures.violations.set(Violation::NeverClosed, Some(count as u64));
    };
    assert_eq!([100.0, 101.0].map(|after| moved(Model, lose, 100.0, after)), WITHIN_THEN_BEYOND);
}

#[test]
fn live_lateness_and_busy_time_may_rise_by_the_least_change() {
    assert_eq!([60.0, 61.0].map(|after| moved(Live, p50, 10.0, after)), WITHIN_THEN_BEYOND);
    assert_eq!([1100.0, 1101.0].map(|after| moved(Live, p50, 1000.0, after)), WITHIN_THEN_BEYOND);
    assert_eq!([0.059, 0.061].map(|after| moved(Live, busy, 0.01, after)), WITHIN_THEN_BEYOND);
    assert_eq!([11.0, 12.0].map(|after| moved(Live, rows_read, 10.0, after)), WITHIN_THEN_BEYOND);
}

#[test]
fn live_lateness_may_rise_by_the_measurements_error() {
    let blurred = |row: &mut Row, value| {
        p50(row, value);
        row.figures.harness_ms.close_error = 80.0;
    };
    assert_eq!([90.0, 91.0].map(|after| moved(Live, blurred, 10.0, after)), WITHIN_THEN_BEYOND);
}

#[test]
fn the_noise_of_both_live_runs_is_allowed_too() {
    let run = |typical, overall| {
        run_with(&[], |row| {
            (row.engine, row.timeline.step_s) = (Live, 120.0);
            rows_read(row, overall);
            row.timeline.intervals.extend((15..20).map(|step| Interval {
                start_s: f64::from(step) * 120.0,
                db_rows_read_per_s: Some(typical),
                ..Default::default()
            }));
        })
    };
    let found = finding(compared(run(97.0, 100.0), run(113.0, 120.0)), "db.rows_read_per_s");
    assert_eq!(found, (Verdict::Pass, "100 → 120 (+20%), with 20 allowed".into()));
}

#[test]
fn a_figure_that_is_lost_is_inconclusive_and_one_that_passes_the_drain_fails() {
    let [known, no_data, beyond_drain] = [(Some(100.0), 0), (None, 0), (None, 50)];
    for (before, after, expected) in [
        (known, no_data, Exit::Inconclusive),
        (known, beyond_drain, Exit::Failed),
        (no_data, known, Exit::Passed),
        (beyond_drain, known, Exit::Passed),
        (beyond_drain, beyond_drain, Exit::Passed),
    ] {
        let run = |(p99, unclosed)| {
            run_with(&[], |row| {
                let latency = &mut row.figures.latency_ms;
                (latency.p50, latency.p99, latency.unclosed) = (Some(1.0), p99, unclosed);
            })
        };
        assert_eq!(exit(&compared(run(before), run(after))), expected, "{before:?} → {after:?}");
    }
}

#[test]
fn a_baselines_row_that_did_not_run_fails_the_gate() {
    let with_scan = |skipped: Option<&str>| {
        let mut run = run_with(&[], |_| {});
        run.results.push(Row {
            label: "scan".into(),
            skipped: skipped.map(Into::into),
            ..run.results[0].clone()
        });
        run
    };
    for after in [run_with(&[], |_| {}), with_scan(Some("no server"))] {
        let run = compared(with_scan(None), after);
        assert_eq!((exit(&run), run.missing_rows()), (Exit::Failed, &["scan".to_string()][..]));
    }
    let added = compared(run_with(&[], |_| {}), with_scan(None));
    assert_eq!((exit(&added), &added.results[1].baseline), (Exit::Passed, &None));
}

#[test]
fn changed_settings_are_listed_but_not_thresholds() {
    let after = run_with(&["db.busy < 1"], |row| {
        (row.strategy, row.shards) = ("scan".into(), Some(4));
        row.settings.scan.interval = Span(2 * MINUTE);
    });
    let row = compared(run_with(&[], |_| {}), after).results.remove(0);
    assert_eq!(
        row.baseline.unwrap().changed_settings,
        ["strategy dlx → scan", "shards 1 → 4", "scan.interval 1m → 2m"]
    );
}

#[test]
fn a_change_is_described_with_its_share_of_the_old_value() {
    use Reading::{BeyondDrain, Value};
    for (before, after, text) in [
        (Value(30e3), Value(60e3), "30 s → 60 s (+100%)"),
        (Value(40.0), Value(30.0), "40 ms → 30 ms (-25%)"),
        (Value(-40.0), Value(-30.0), "-40 ms → -30 ms (+25%)"),
        (Value(0.0), Value(30.0), "0 ms → 30 ms"),
        (Value(40.0), BeyondDrain, "40 ms → > drain"),
    ] {
        let change =
            Change { metric: "latency_ms.p50".into(), before, after, allowed: 0.0, verdict: Verdict::Pass };
        assert_eq!(describe(&change), text);
    }
}

#[test]
fn a_baseline_that_cannot_be_compared_is_refused() {
    let admit = |label, spoil: fn(&mut Run)| {
        let mut run = run_with(&[], |_| {});
        spoil(&mut run);
        reference(run).admit([(label, Model, &Scenario::default())]).map_err(|error| error.to_string())
    };
    let spoiled: [(_, fn(&mut Run)); 6] = [
        ("was interrupted", |run| run.interrupted = true),
        ("is one shard", |run| {
            run.shard =
                Some(Sharding { part: Shard::WHOLE, split: Split::Rows, start_at: None, labels: Vec::new() })
        }),
        ("ran no row", |run| run.results[0].skipped = Some("no server".into())),
        ("the harness fell behind", |run| run.results[0].figures.harness_ms.dispatch_p99 = 51.0),
        ("is from the live engine", |run| run.results[0].engine = Live),
        ("has other traffic: seed is 2 there and 1 here", |run| run.results[0].settings.seed = 2),
    ];
    for label in ["dlx", "a label that the baseline lacks"] {
        assert_eq!(admit(label, |run| run.results[0].settings.scan.interval = Span(2 * MINUTE)), Ok(()));
        for (reason, spoil) in spoiled {
            assert!(admit(label, spoil).unwrap_err().contains(reason), "{reason}");
        }
    }
}
