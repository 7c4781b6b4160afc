//! How far a live row can skip ahead without changing its answer.

use super::plan::store_of;
use crate::model::profile::DEFAULT;
use crate::scenario::{Paging, QueueType, RowSpec, Schedule, TtlMode, Via};
use crate::strategy::{self, TimerStore};
use crate::time::{Micros, SECOND};

/// Real traffic runs for this long before anything that is measured or disturbed.
const LEAD: Micros = 5 * SECOND;
const SHORTEST_SKIP: Micros = 10 * SECOND;

#[derive(Clone, Copy)]
pub struct Skip {
    /// Real traffic starts here.
    pub to: Micros,
    /// The time allowed for arming the timers. Their delays count on it, so it is fixed beforehand.
    pub arming: Micros,
}

impl Skip {
    /// Or why the row must run in real time.
    pub fn plan(spec: &RowSpec) -> Result<Self, &'static str> {
        if spec.is_http() {
            return Err("your service arms its own timers");
        }
        let (settings, schedule, store) = (&spec.settings, Schedule::of(&spec.settings), store_of(spec));
        let dlx = &settings.dlx;
        let blocks = dlx.ttl == TtlMode::Message && schedule.timeouts.len() > 1;
        let obstacles = [
            (
                !strategy::definition(spec.strategy).takes_any_delay,
                "its delays are fixed, so a timer cannot be armed for what is left of one",
            ),
            (
                store == TimerStore::Rabbitmq
                    && (blocks
                        || dlx.queue_ttl.is_some()
                        || dlx.max_length.is_some()
                        || dlx.max_priority.is_some()),
                "what its queue holds depends on the order and time of arrival",
            ),
            (
                !settings.orders.reminders.is_empty(),
                "reminders are chained, so each depends on the one before",
            ),
            (
                settings.orders.repeat_share.0 > 0.0 || settings.close.poison_share.0 > 0.0,
                "repeats and failing closes leave more than a backlog",
            ),
            (
                settings.payment.via == Via::Gateway && settings.gateway.loss.0 > 0.0,
                "lost callbacks would still be under way",
            ),
        ];
        obstacles.iter().find(|(holds, _)| *holds).map_or(Ok(()), |&(_, reason)| Err(reason))?;

        let scan_interval =
            if store == TimerStore::Table { Some(settings.scan.interval) } else { settings.close.backstop };
        let lag_builds = store == TimerStore::RedisKeys
            || (scan_interval.is_some() && matches!(settings.scan.paging, Paging::Offset | Paging::OnePage));
        // A lag that takes time to build gets the whole warm-up to do so.
        let first_due =
            schedule.shortest() + settings.timer_shift() + if lag_builds { schedule.start } else { 0 };
        let faults = settings.faults.iter().map(|fault| fault.start(&schedule));
        let first_event =
            faults.chain(settings.load.bursts.iter().map(|burst| burst.at.0)).fold(first_due, Micros::min);
        let to = (first_event - LEAD - scan_interval.unwrap_or_default().0).div_euclid(SECOND) * SECOND;
        if to - schedule.start < SHORTEST_SKIP {
            return Err("there is too little to skip before its first deadline, burst or fault");
        }
        Ok(Self { to, arming: SECOND + (1.2 * Self::timers(spec, to) * timer_cost(spec).0) as Micros })
    }

    fn timers(spec: &RowSpec, to: Micros) -> f64 {
        let schedule = Schedule::of(&spec.settings);
        spec.settings.load.qps * (to - schedule.start).min(schedule.longest() + schedule.grace) as f64
            / SECOND as f64
    }

    fn rows(self, spec: &RowSpec) -> f64 {
        spec.settings.orders_within(self.to - Schedule::of(&spec.settings).start)
    }

    /// Roughly how long loading takes.
    pub fn loading(self, spec: &RowSpec) -> Micros {
        let db = DEFAULT.db(spec.settings.db.kind);
        self.arming + (self.rows(spec) * (db.insert_row_us + db.update_row_us)) as Micros
    }
}

/// The microseconds that it takes to arm one timer, and the bytes of memory that it holds.
pub fn timer_cost(spec: &RowSpec) -> (f64, u64) {
    let (redis, rabbitmq) = (&DEFAULT.redis, &DEFAULT.rabbitmq);
    match store_of(spec) {
        TimerStore::Table => (0.0, 0),
        TimerStore::Memory => (0.5, 8),
        TimerStore::RedisKeys | TimerStore::RedisSet => {
            (3.0 * redis.command_us, redis.key_bytes.max(redis.member_bytes))
        }
        TimerStore::Rabbitmq if spec.settings.rabbitmq.queue == QueueType::Quorum => {
            (rabbitmq.publish_us * rabbitmq.quorum_factor, rabbitmq.quorum_message_bytes)
        }
        TimerStore::Rabbitmq => (0.7 * rabbitmq.publish_us, rabbitmq.message_bytes),
        TimerStore::RabbitmqPlugin => {
            (rabbitmq.publish_us + rabbitmq.plugin_store_us, rabbitmq.plugin_message_bytes)
        }
        TimerStore::Rocketmq => (DEFAULT.rocketmq.send_us, 0),
    }
}
