//! One order's history in words.

use std::fmt;

use serde::Serialize;

use crate::evidence::{Actor, Event, History, Step};
use crate::ports::db::{Status, StoredOrder};
use crate::result::{Row, format};
use crate::scenario::Guard;
use crate::time::{Micros, to_ms, to_seconds};

#[derive(Serialize)]
pub struct Story {
    pub title: String,
    pub plan: String,
    pub lines: Vec<Line>,
    pub ending: String,
}

#[derive(Serialize)]
pub struct Line {
    /// From time zero, and from the deadline.
    pub at: String,
    pub from_deadline: String,
    pub who: String,
    pub what: &'static str,
}

fn clock(at: Micros) -> String {
    format!("{:.6} s", to_seconds(at))
}

fn signed(offset: Micros) -> String {
    format!("{}{}", if offset > 0 { "+" } else { "" }, format::milliseconds(to_ms(offset)))
}

impl Story {
    pub fn new(row: &Row, history: &History) -> Self {
        let plan = &history.plan;
        let charges = row.witnesses.iter().filter(|witness| witness.order == plan.id);
        let charges: String = charges.map(|witness| format!(", {}", witness.violation.words())).collect();
        let measured =
            if (0..row.settings.load.duration.0).contains(&plan.created) { "" } else { ", unmeasured" };
        let intent = match plan.pays_at {
            None if plan.repeat => format!("has sent the request of order {} twice", plan.request()),
            None => "never means to pay".into(),
            Some(_) if plan.aimed && row.is_http() => {
                "aims to pay just as the service closes the order".into()
            }
            Some(at) if plan.aimed => {
                format!("is aimed to pay {} from the deadline", signed(at.saturating_sub(plan.deadline)))
            }
            Some(at) => format!("means to pay at {}", clock(at)),
        };
        let line = |at: Micros, who: String, what| Line {
            at: clock(at),
            from_deadline: signed(at.saturating_sub(plan.deadline)),
            who,
            what,
        };
        let told = |event: &Event| line(event.at, who(event.actor), what(event.step, row));
        let mut lines: Vec<Line> = history.events.iter().map(told).collect();
        let before_deadline = history.events.partition_point(|event| event.at < plan.deadline);
        lines.insert(before_deadline, line(plan.deadline, String::new(), "the deadline"));
        let omitted = match history.omitted {
            0 => String::new(),
            count => format!(" {count} steps from the middle are left out."),
        };
        Self {
            title: format!("Order {} in {} ({} engine{measured}){charges}", plan.id, row.label, row.engine),
            plan: format!(
                "Placed at {}, due at {}. The buyer {intent}.",
                clock(plan.created),
                clock(plan.deadline)
            ),
            lines,
            ending: ending(history.stored, row) + &omitted,
        }
    }
}

fn who(actor: Actor) -> String {
    match actor {
        Actor::Shop => "shop".into(),
        Actor::Buyer => "buyer".into(),
        Actor::Gateway => "gateway".into(),
        Actor::Relay => "relay".into(),
        Actor::Worker(number) => format!("closer {number}"),
    }
}

fn what(step: Step, row: &Row) -> &'static str {
    match step {
        Step::InsertSent if row.is_http() => "asks for an order",
        Step::PaySent if row.is_http() => "sends the payment",
        Step::PayAccepted if row.is_http() => "has taken the payment",
        Step::Charged if row.is_http() => "has received the payment's notice",
        Step::Closed if row.is_http() => "closes the order, as near as can be told",
        Step::SeenUnpaid => "reads it as unpaid",
        Step::SeenPaid => "reads it as paid",
        Step::SeenClosed => "reads it as closed",
        Step::InsertSent => "writes the order and takes its stock",
        Step::Inserted => "the order is committed, unpaid",
        Step::ArmSent => "sends the timer",
        Step::Deduplicated => "refuses the request as a repeat",
        Step::Voided => "deletes the order, as its timer could not be armed",
        Step::Charged => "takes the buyer's money",
        Step::ChargeRefused => "refuses the payment: the trade is closed or has expired",
        Step::CallbackLost => "gets no answer to its callback",
        Step::CallbackArrived => "is called back, and writes paid if still unpaid",
        Step::CallbackFoundClosed => "finds the order closed",
        Step::CallbacksEnded => "stops calling back",
        Step::Refunded => "refunds the buyer",
        Step::Reopened => "writes paid over closed",
        Step::TimerCancelled => "removes the timer",
        Step::GatewayHasCharge => "learns from the gateway that it was charged",
        Step::GatewayHasNoCharge => "learns from the gateway that it was not charged",
        Step::Released => "the stock, coupon and notice are committed",
        Step::CloseFailed => "fails to close it",
        Step::PutBack => "arms its timer again",
        Step::SetAside => "sets it aside",
        Step::Dropped => "drops it",
        Step::Reminded(_) => "a reminder is committed",
        Step::Loaded => "loads the order in bulk, before the run's clock is set",
        Step::LoadedPaid => "loads it as paid",
        Step::LoadedClosed => "loads it as closed",
        Step::Armed => "has armed the timer",
        Step::CheckedOut => "shows the buyer the order",
        Step::CheckoutFailed => "checkout fails",
        Step::PaySent => "writes paid, if still unpaid",
        Step::PayAccepted => "the payment is committed",
        Step::PayRefused => "the payment is refused: the order is no longer unpaid",
        Step::PayFailed => "cannot take the payment",
        Step::PayUnknown => "loses the reply to the payment",
        Step::Fired => "is handed the order",
        Step::ReadUnpaid => "reads it as unpaid",
        Step::ReadFinished => "reads it as paid or closed",
        Step::CloseSent => match row.settings.close.guard {
            Guard::Cas | Guard::CasUnchecked => "writes closed, if still unpaid",
            Guard::Version => "writes closed, if the version is the one it read",
            Guard::ForUpdate => "writes closed, holding the lock from its read",
            Guard::CheckThenAct | Guard::None => "writes closed, with no condition",
        },
        Step::Closed => "the close is committed",
        Step::Handled => "is done with the order",
    }
}

fn ending(stored: Option<StoredOrder>, row: &Row) -> String {
    let Some(order) = stored else { return "The store has no such order.".into() };
    let status = match order.status {
        Status::Unpaid => "unpaid",
        Status::Paid => "paid",
        Status::Closed if order.was_paid => "closed, with a payment recorded",
        Status::Closed => "closed",
    };
    if row.is_http() {
        return format!("The service ends with it {status}.");
    }
    format!(
        "The store ends with it {status}. Stock returns: {}, coupon returns: {}, notices: {}.",
        order.stock_returns, order.coupon_returns, order.notices
    )
}

impl fmt::Display for Story {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}\n{}\n", self.title, self.plan)?;
        writeln!(formatter, "{:>16}  {:>13}  {:10}  what", "time", "from deadline", "who")?;
        for Line { at, from_deadline, who, what } in &self.lines {
            writeln!(formatter, "{at:>16}  {from_deadline:>13}  {who:10}  {what}")?;
        }
        writeln!(formatter, "\n{}", self.ending)
    }
}
