//! The database's load, and the stretch of time that it is taken over.

use super::*;
use crate::ports::db::Counters;
use crate::result::DbLoad;

/// Takes the busy seconds so far at each instant. The other counters are multiples of that.
pub fn samples(totals: &[(i64, f64)]) -> DbSamples {
    let mut samples = DbSamples::default();
    for &(at_s, busy) in totals {
        let times = |factor: f64| Some(factor * busy);
        let counters = Counters {
            busy_s: times(1.0),
            statements: times(10.0),
            rows_read: times(100.0),
            rows_written: times(20.0),
            cpu_s: times(0.5),
        };
        samples.push(at_s * SECOND, counters);
    }
    samples
}

#[test]
fn a_rate_is_interpolated_over_as_much_of_the_span_as_was_sampled() {
    let samples = samples(&[(2, 1.0), (4, 2.0), (4, 99.0), (3, 99.0), (8, 10.0)]);
    for (from_s, to_s, expected) in [
        (2, 4, Some(0.5)),
        (3, 5, Some(1.25)),
        (5, 7, Some(2.0)),
        (0, 20, Some(1.5)),
        (0, 2, None),
        (9, 20, None),
    ] {
        let span = from_s * SECOND..to_s * SECOND;
        assert_eq!(samples.rate(&span, |counters| counters.busy_s), expected, "{from_s} s to {to_s} s");
    }
}

#[test]
fn a_counter_that_is_not_shown_has_no_rate_and_one_that_was_reset_no_negative_rate() {
    let (samples, span) = (samples(&[(0, 5.0), (1, 0.0)]), 0..SECOND);
    assert_eq!(
        [samples.rate(&span, |_| None), samples.rate(&span, |counters| counters.busy_s)],
        [None, Some(0.0)]
    );
}

#[test]
fn a_rows_load_is_from_the_first_measured_deadline_to_the_last() {
    let db = samples(&[(9, 0.0), (10, 5.0), (11, 5.25), (12, 6.0), (13, 11.0)]);
    let expected = DbLoad {
        statements_per_s: Some(5.0),
        rows_read_per_s: Some(50.0),
        rows_written_per_s: Some(10.0),
        busy: Some(0.5),
        peak_busy: Some(0.75),
        cpu: Some(0.25),
    };
    assert_eq!(Trial { db, ..Trial::new("load.duration = '2s'") }.settle(60.0, &[]).figures.db, expected);
}

#[test]
fn the_scan_period_is_the_mean_gap_from_the_last_scan_before_orders_fall_due() {
    for (scans_s, period_s) in [
        (vec![], None),
        (vec![5.0], None),
        (vec![1.0, 2.0, 5.0], Some(3.0)),
        (vec![12.0, 14.0, 20.0], Some(4.0)),
        (vec![0.0, 1.0, 10.0, 13.0, 20.0], Some(5.0)),
    ] {
        let mut trial = Trial::new("").with_scans(&scans_s);
        trial.audit.get_mut().end_traffic(20 * SECOND);
        assert_eq!(
            trial.with_scans(&[50.0]).settle(60.0, &[]).timeline.scan_period_s,
            period_s,
            "{scans_s:?}"
        );
    }
}

#[test]
fn load_is_taken_over_whole_scan_periods_and_at_least_two() {
    for (period_s, end_s) in [(1.0, 20), (3.0, 19), (4.0, 22), (9.0, 28), (30.0, 70)] {
        let trial = Trial::new("load.duration = '10s'").with_scans(&[10.0, 10.0 + period_s]);
        assert_eq!(trial.audit.borrow().load_window(), 10 * SECOND..end_s * SECOND, "every {period_s} s");
    }
}

#[test]
fn load_is_taken_later_by_the_grace_or_by_a_least_lateness_of_over_a_second() {
    for (grace_s, closed_s, start_s) in [(0, 11.0, 10), (0, 15.0, 15), (2, 12.5, 12), (2, 15.0, 15)] {
        let trial = Trial::new(&format!("close.grace = '{grace_s}s'")).with_orders(&[0.0]);
        trial.record(closed_s, Step::Closed, &[0]);
        let expected = start_s * SECOND..(start_s + 1) * SECOND;
        assert_eq!(
            trial.audit.borrow().load_window(),
            expected,
            "{grace_s} s of grace, closed at {closed_s} s"
        );
    }
}
