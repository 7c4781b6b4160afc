//! Sends each order at the first of RocketMQ's fixed delays that is long enough.

use std::rc::Rc;

use super::rocketmq::Rocketmq;
use super::{Definition, Group, TimerStore, past_limit};
use crate::ports::rocketmq::Delay;
use crate::shop::Context;

pub const DEFINITION: Definition = Definition {
    name: "rocketmq-levels",
    summary: "Sends a RocketMQ message at one of the fixed delay levels of 4.x",
    store: TimerStore::Rocketmq,
    objection: |settings| {
        let last = settings.rocketmq.levels.0.last()?;
        past_limit(
            settings,
            last.0,
            "RocketMQ would use its last level, with no error; extend rocketmq.levels",
        )
    },
    takes_any_delay: false,
    build: |_| Rc::new(Rocketmq { delay }),
};

fn delay(group: &Group, context: &Context) -> Delay {
    let left = group.latest - context.now();
    Delay::Level(1 + context.settings.rocketmq.levels.0.partition_point(|level| level.0 < left))
}
