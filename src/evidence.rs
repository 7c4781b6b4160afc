//! What was seen during a run. The audit judges from this and from the store, and nothing else.

use serde::{Deserialize, Serialize};

use crate::ports::db::StoredOrder;
use crate::ports::{Error, OrderId};
use crate::time::Micros;

/// What one buyer means to do. It never depends on the strategy or the engine.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub id: OrderId,
    pub created: Micros,
    pub deadline: Micros,
    pub pays_at: Option<Micros>,
    /// The payment is one of those aimed at the deadline.
    pub aimed: bool,
    pub coupon: bool,
    /// It is a second copy of the request before it, sent at the same instant.
    pub repeat: bool,
}

impl Plan {
    /// The key that the buyer's request carries.
    pub fn request(&self) -> OrderId {
        self.id - OrderId::from(self.repeat)
    }
}

/// All that is known of one order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub plan: Plan,
    pub events: Vec<Event>,
    /// Steps left out of a very long history.
    pub omitted: u64,
    pub stored: Option<StoredOrder>,
}

/// One step in an order's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Written in bulk, for a stretch that the run skipped.
    Loaded,
    LoadedPaid,
    LoadedClosed,
    InsertSent,
    Inserted,
    ArmSent,
    Armed,
    CheckedOut,
    CheckoutFailed,
    /// The request was recognised as a repeat.
    Deduplicated,
    /// The order was deleted because its timer could not be armed.
    Voided,
    Charged,
    ChargeRefused,
    CallbackLost,
    CallbackArrived,
    CallbackFoundClosed,
    /// The gateway will not call again unless by mistake.
    CallbacksEnded,
    Refunded,
    Reopened,
    TimerCancelled,
    PaySent,
    PayAccepted,
    PayRefused,
    /// The shop could not be reached, so nothing was written.
    PayFailed,
    /// The reply was lost: only the store can say whether it was paid.
    PayUnknown,
    /// The reminder of this stage, counted from 0, was committed.
    Reminded(u8),
    /// What a user's service says of the order.
    SeenUnpaid,
    SeenPaid,
    SeenClosed,
    /// The strategy handed the order to a closer.
    Fired,
    ReadUnpaid,
    ReadFinished,
    GatewayHasCharge,
    GatewayHasNoCharge,
    /// Stock, coupon and notice were applied apart from the status.
    Released,
    CloseFailed,
    PutBack,
    SetAside,
    Dropped,
    CloseSent,
    /// The commit of a close was acknowledged.
    Closed,
    /// The closer is done with the order, whatever it did.
    Handled,
}

/// Who took a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    Shop,
    /// The harness, outside a user's service.
    Buyer,
    Gateway,
    /// Arms timers from the outbox, or from the table after a restart.
    Relay,
    /// A closer's worker, numbered from 1.
    Worker(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub at: Micros,
    pub actor: Actor,
    pub step: Step,
}

pub trait Recorder {
    fn record(&self, event: Event, orders: &[OrderId]);
    /// Takes the instants at which the payments were planned.
    fn payments_answered(&self, at: Micros, planned: &[Micros]);
    fn scan_began(&self, at: Micros);
    fn request_failed(&self, at: Micros, error: &Error);
}
