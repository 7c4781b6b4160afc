//! A live run's noise. Its measured orders fall due from 1,800 s to 2,400 s.

use super::*;
use crate::gate::noise;
use crate::result::Interval;

/// Whether a live row with this lateness in each fifth of its run passes against one at 10 ms.
fn passes_baseline(late_ms: [i64; 5]) -> bool {
    let live = |late_ms: [i64; 5]| {
        run_with(&[], |row| {
            row.engine = EngineKind::Live;
            row.timeline.step_s = 120.0;
            for (late, step) in late_ms.into_iter().zip(15..) {
                let mut interval = Interval { start_s: f64::from(step) * 120.0, ..Default::default() };
                interval.latency_us.record(late * 1000, 100);
                row.timeline.intervals.push(interval);
            }
            row.figures.latency_ms.p99 = late_ms.into_iter().max().map(|late| late as f64);
        })
    };
    let mut run = live(late_ms);
    Reference { run: live([10; 5]), source: String::new(), tolerance: 0.1, min_change_ms: 50.0 }
        .compare(&mut run);
    judge(&mut run);
    exit(&run) == Exit::Passed
}

#[test]
fn a_stall_is_noise_and_a_shift_or_a_climb_is_not() {
    assert!(passes_baseline([55; 5]));
    assert!(passes_baseline([10, 900, 10, 10, 10]));
    assert!(!passes_baseline([70; 5]));
    assert!(!passes_baseline([10, 900, 900, 900, 10]));
    assert!(!passes_baseline([200, 400, 600, 800, 1000]));
}

/// A row with one step for each value from the first deadline on, and a far higher step on either side.
fn row_with(step_s: f64, values: &[f64], set: impl Fn(&mut Interval, f64)) -> Row {
    let mut row = run_with(&[], |_| {}).results.remove(0);
    row.timeline.step_s = step_s;
    for (&value, step) in [&[1e3], values, &[1e3]].concat().iter().zip(-1..) {
        let mut interval = Interval { start_s: 1800.0 + f64::from(step) * step_s, ..Default::default() };
        set(&mut interval, value);
        row.timeline.intervals.push(interval);
    }
    row
}

fn busy(step: &mut Interval, value: f64) {
    step.db_busy = Some(value);
}

#[test]
fn noise_is_the_distance_from_the_median_stretch_plus_the_median_deviation() {
    type Set = fn(&mut Interval, f64);
    let figures: [(_, Set); 4] = [
        ("db.busy", busy),
        ("db.statements_per_s", |step, value| step.db_statements_per_s = Some(value)),
        ("db.rows_read_per_s", |step, value| step.db_rows_read_per_s = Some(value)),
        ("db.rows_written_per_s", |step, value| step.db_rows_written_per_s = Some(value)),
    ];
    for (metric, set) in figures {
        // The median is 20, and the deviations are 0, 1, 3, 8 and 30.
        let row = row_with(120.0, &[50.0, 19.0, 20.0, 12.0, 23.0], set);
        assert_eq!(
            [25.0, 18.0].map(|overall| noise::of(&row, metric, overall)),
            [5.0 + 3.0, 2.0 + 3.0],
            "{metric}"
        );
    }
}

#[test]
fn each_percentile_has_its_own_noise() {
    let row = row_with(120.0, &[0.0; 5], |step, _| {
        step.latency_us.record(125, 90);
        step.latency_us.record(250, 10);
    });
    assert_eq!(
        ["latency_ms.p50", "latency_ms.p99"].map(|metric| noise::of(&row, metric, 1.0)),
        [0.875, 0.75]
    );
}

#[test]
fn noise_needs_three_stretches_with_data() {
    let noise_of = |values: [f64; 5]| {
        let row = row_with(120.0, &values, |step, value| step.db_busy = (value > 0.0).then_some(value));
        noise::of(&row, "db.busy", 20.0)
    };
    assert_eq!(noise_of([10.0, 12.0, 0.0, 0.0, 0.0]), 0.0);
    assert_eq!(noise_of([10.0, 12.0, 16.0, 0.0, 0.0]), 8.0 + 2.0);
    assert_eq!(noise_of([10.0, 12.0, 16.0, 26.0, 0.0]), 6.0 + 3.0);
}

#[test]
fn a_stretch_is_the_whole_number_of_scan_periods_nearest_a_fifth() {
    let climb: Vec<f64> = (0..60).map(f64::from).collect();
    // The stretches are of 12, 10, 15 and 20 steps. Each set has its median at 29.5.
    for (period_s, deviation) in [(None, 12.0), (Some(50.0), 15.0), (Some(150.0), 15.0), (Some(200.0), 20.0)]
    {
        let mut row = row_with(10.0, &climb, busy);
        row.timeline.scan_period_s = period_s;
        assert_eq!(noise::of(&row, "db.busy", 29.5), deviation, "{period_s:?}");
    }
}
