//! Sends each order to RocketMQ's timer wheel.

use std::rc::Rc;

use super::rocketmq::Rocketmq;
use super::{Definition, TimerStore, past_limit};
use crate::ports::rocketmq::Delay;
use crate::time::{DAY, MS};

pub const DEFINITION: Definition = Definition {
    name: "rocketmq-timer",
    summary: "Sends a RocketMQ 5 message with its own delivery time",
    store: TimerStore::Rocketmq,
    objection: |settings| past_limit(settings, 3 * DAY - MS, "RocketMQ would refuse the message"),
    takes_any_delay: true,
    build: |_| Rc::new(Rocketmq { delay: |group, context| Delay::Millis(group.delay_ms(context.now())) }),
};
