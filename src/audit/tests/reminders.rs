//! Reminders that are meant to go 4 s and 7 s after an order is created.

use super::*;
use Step::{PayAccepted, Reminded};

fn judge(histories: Vec<History>) -> Row {
    Trial::new("orders.reminders = ['4s', '7s']").judge(histories)
}

fn reminded(reminders: u8, stored: StoredOrder) -> StoredOrder {
    StoredOrder { reminders, ..stored }
}

#[test]
fn an_order_that_reaches_its_deadline_unpaid_is_owed_every_stage() {
    use Violation::{ClosedEarly, NeverClosed, WrongReminder, WronglyCancelled};
    for (stored, expected) in [
        (reminded(2, closed_at(10.1)), vec![]),
        (reminded(1, closed_at(10.1)), vec![WrongReminder]),
        (reminded(1, OPEN), vec![NeverClosed, WrongReminder]),
        (PAID, vec![]),
        (closed_at(3.0), vec![ClosedEarly]),
        (StoredOrder { was_paid: true, ..closed_at(10.1) }, vec![WronglyCancelled]),
        (StoredOrder { stray_reminder: true, ..PAID }, vec![WrongReminder]),
    ] {
        assert_eq!(convictions(&judge(vec![history(&[], stored)])), expected, "{stored:?}");
    }
}

#[test]
fn a_reminder_is_early_beyond_the_clock_error() {
    for (sent_s, expected) in [(4.1, vec![]), (3.999, vec![]), (3.998, vec![Violation::WrongReminder])] {
        let row = judge(vec![history(&[(sent_s, Reminded(0)), (5.0, PayAccepted)], reminded(1, PAID))]);
        assert_eq!(convictions(&row), expected, "at {sent_s} s");
    }
}

#[test]
fn each_stage_is_late_from_when_it_was_meant_to_go() {
    let order = |created_s, steps: &[_]| History {
        created_s,
        ..history(steps, reminded(steps.len() as u8, closed_at(11.0)))
    };
    let row = judge(vec![
        order(-0.5, &[(6.0, Reminded(0))]),
        order(0.0, &[(4.1, Reminded(0))]),
        order(0.5, &[(4.8, Reminded(0)), (8.0, Reminded(1))]),
    ]);
    let found = ["4s", "7s"].map(|stage| {
        let latency = &row.figures.by_reminder[stage].latency_ms;
        (latency.mean, latency.samples, latency.unclosed)
    });
    assert_eq!(found, [(Some(200.0), 2, 0), (Some(500.0), 1, 1)]);
}
