//! The values that each key may take.

use std::fmt::Display;

use super::{Delay, Invalid, QueueType, Scenario, Schedule, Span, Ticket};
use crate::time::{DAY, MS, Micros, SECOND, to_seconds};

const FASTEST: f64 = 1e6;
const MOST_ORDERS: f64 = 3e9;
pub const MOST_TIMEOUTS: usize = 64;

pub fn require(holds: bool, key: &str, message: impl Into<String>) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid::new(key, message)) }
}

fn between<T: PartialOrd + Display>(key: &str, value: T, least: T, most: T) -> Result<(), Invalid> {
    let holds = least <= value && value <= most;
    require(holds, key, format!("{value} is outside the range {least} to {most}"))
}

/// Servers count time in milliseconds, so a finer timer would be silently rounded.
fn timer(key: &str, span: Span) -> Result<(), Invalid> {
    require(
        span.0 >= MS && span.0 % MS == 0,
        key,
        format!("{span} must be a whole number of milliseconds, at least one"),
    )
}

impl Scenario {
    pub fn check_limits(&self) -> Result<(), Invalid> {
        self.check_traffic()?;
        self.check_design()?;
        self.check_gateway()?;
        self.check_reminders()?;
        self.check_brokers()?;
        let schedule = Schedule::of(self);
        self.check_faults(&schedule)?;
        require(
            schedule.drain > schedule.grace,
            "load.drain",
            "must be longer than close.grace, or no order could close in time",
        )?;
        let length = schedule.horizon - schedule.start;
        require(
            length <= 400 * DAY,
            "load.duration",
            "with warm-up, timeout and drain the run is past the limit of 400 days",
        )?;
        let orders = self.orders_within(length);
        let most =
            if self.orders.reminders.is_empty() { MOST_ORDERS } else { 0.9 * f64::from(Ticket::MOST_ORDERS) };
        let message = format!("the run could reach {orders:.0} orders, past the limit of {most:.0}");
        require(orders <= most, "load.qps", message)
    }

    /// How many orders to expect in a run of this length, at most.
    pub fn orders_within(&self, length: Micros) -> f64 {
        let bursts = self.load.bursts.iter().map(|burst| burst.qps * to_seconds(burst.length.0));
        (self.load.qps * to_seconds(length) + bursts.sum::<f64>()) * (1.0 + self.orders.repeat_share.0)
    }

    fn check_traffic(&self) -> Result<(), Invalid> {
        let load = &self.load;
        require(load.qps > 0.0, "load.qps", "must be above zero")?;
        between("load.qps", load.qps, 0.0, FASTEST)?;
        timer("load.duration", load.duration)?;
        load.drain.map_or(Ok(()), |drain| timer("load.drain", drain))?;
        between("load.tick", load.tick, Span(0), Span(SECOND))?;
        require(load.bursts.len() <= 100, "load.bursts", "past the limit of 100 bursts")?;
        for (index, burst) in load.bursts.iter().enumerate() {
            let key = |name: &str| format!("load.bursts.{index}.{name}");
            between(&key("qps"), burst.qps, 0.0, FASTEST)?;
            timer(&key("for"), burst.length)?;
            between(&key("ramp"), burst.ramp, Span(0), burst.length)?;
            burst.timeout.map_or(Ok(()), |timeout| timer(&key("timeout"), timeout))?;
            let message = format!(
                "starts after load.duration ({}), so none of its orders would be measured",
                load.duration
            );
            require(burst.at < load.duration, &key("at"), message)?;
        }
        let timeouts = &self.orders.timeout.0;
        let message = format!("needs 1 to {MOST_TIMEOUTS} timeouts");
        require((1..=MOST_TIMEOUTS).contains(&timeouts.len()), "orders.timeout", message)?;
        for (index, timeout) in timeouts.iter().enumerate() {
            let key =
                if timeouts.len() == 1 { "orders.timeout".into() } else { format!("orders.timeout.{index}") };
            timer(&key, timeout.after)?;
            require(
                timeout.weight > 0.0 && timeout.weight <= 1e12,
                &key,
                "a weight must be above zero and at most 1e12",
            )?;
        }
        between("orders.history", self.orders.history, 0, 2_000_000_000)?;
        check_delay("payment.delay", &self.payment.delay, Schedule::of(self).shortest())
    }

    fn check_faults(&self, schedule: &Schedule) -> Result<(), Invalid> {
        require(self.faults.len() <= 100, "faults", "past the limit of 100 faults")?;
        for (index, fault) in self.faults.iter().enumerate() {
            let (key, start, end) =
                (format!("faults.{index}"), fault.start(schedule), schedule.closing().end);
            require(
                start < end,
                &key,
                format!("`{fault}` starts after the run's end, which comes at {}", Span(end)),
            )?;
            require(start >= schedule.start, &key, format!("`{fault}` starts before the traffic does"))?;
            timer(&key, fault.length)?;
        }
        Ok(())
    }

    fn check_gateway(&self) -> Result<(), Invalid> {
        let gateway = &self.gateway;
        require(gateway.retries.len() <= 100, "gateway.retries", "past the limit of 100 retries")?;
        between("gateway.latency", gateway.latency, Span(0), Span(60 * SECOND))?;
        check_delay("gateway.callback_delay", &gateway.callback_delay, Schedule::of(self).shortest())
    }

    fn check_design(&self) -> Result<(), Invalid> {
        let close = &self.close;
        between("close.instances", close.instances, 1, 64)?;
        require(
            close.instances * close.workers.min(1024) <= 1024,
            "close.instances",
            "past the limit of 1,024 workers in all",
        )?;
        for (key, shift) in [("close.grace", close.grace.0), ("close.clock_offset", close.clock_offset.0)] {
            require(shift % MS == 0, key, "must be a whole number of milliseconds")?;
        }
        close.backstop.map_or(Ok(()), |interval| timer("close.backstop", interval))?;
        require(
            self.db.replica_lag.0 < Schedule::of(self).shortest(),
            "db.replica_lag",
            "must be less than the shortest timeout",
        )?;
        between("close.batch", self.close.batch, 1, 100_000)?;
        between("close.workers", self.close.workers, 1, 256)?;
        between("close.work", self.close.work, Span(0), Span(60 * SECOND))?;
        timer("scan.interval", self.scan.interval)?;
        between("scan.page", self.scan.page, 1, 1_000_000)?;
        between("redis.hz", self.redis.hz, 1, 500)?;
        between("redis.effort", self.redis.effort, 1, 10)?;
        between("redis.other_keys", self.redis.other_keys, 0, 200_000_000)?;
        between("rabbitmq.prefetch", self.rabbitmq.prefetch, 1, u16::MAX.into())?;
        timer("redis-zset.poll", self.redis_zset.poll)?;
        between("model.scale", self.model.scale, 0.01, 1000.0)
    }

    fn check_brokers(&self) -> Result<(), Invalid> {
        let dlx = &self.dlx;
        for (key, ttl) in [("dlx.queue_ttl", dlx.queue_ttl), ("dlx.due_queue_ttl", dlx.due_queue_ttl)] {
            ttl.map_or(Ok(()), |ttl| timer(key, ttl))?;
        }
        require(dlx.max_length != Some(0), "dlx.max_length", "must be above zero")?;
        require(dlx.max_priority != Some(0), "dlx.max_priority", "must be above zero")?;
        require(
            dlx.max_priority.is_none() || self.rabbitmq.queue == QueueType::Classic,
            "dlx.max_priority",
            "RabbitMQ refuses it on a quorum queue",
        )?;
        require(
            [100, 200, 500, 1000].map(|ms| ms * MS).contains(&self.rocketmq.precision.0),
            "rocketmq.precision",
            "the broker takes only 100ms, 200ms, 500ms or 1s",
        )
    }

    fn check_reminders(&self) -> Result<(), Invalid> {
        let (key, reminders, timeouts) =
            ("orders.reminders", &self.orders.reminders, Schedule::of(self).timeouts);
        let Some(last) = reminders.last() else { return Ok(()) };
        reminders.iter().try_for_each(|&after| timer(key, after))?;
        require(
            reminders.len() <= Ticket::MOST_REMINDERS,
            key,
            format!("past the limit of {}", Ticket::MOST_REMINDERS),
        )?;
        require(timeouts.len() == 1, key, "need a single timeout")?;
        require(
            reminders.is_sorted_by(|a, b| a < b) && last.0 < timeouts[0],
            key,
            "count from the order's creation, so they must rise and come before the timeout",
        )
    }
}

fn check_delay(key: &str, delay: &Delay, shortest_timeout: Micros) -> Result<(), Invalid> {
    match delay {
        Delay::Typical {} | Delay::Exponential { .. } => Ok(()),
        Delay::Uniform { min, max } => {
            let max = max.unwrap_or(Span(shortest_timeout));
            require(*min <= max, key, format!("min ({min}) is above max ({max})"))
        }
        Delay::Lognormal { sigma, .. } => between(&format!("{key}.sigma"), *sigma, 0.0, 10.0),
        Delay::Quantiles { points } => {
            let rising = points.windows(2).all(|pair| pair[0].0.0 < pair[1].0.0 && pair[0].1 <= pair[1].1);
            let whole = points.last().is_some_and(|(share, _)| share.0 == 1.0);
            require(
                rising && whole,
                key,
                "points must rise and end at 1, as in [[0.5, \"8s\"], [1, \"10m\"]]",
            )
        }
    }
}
