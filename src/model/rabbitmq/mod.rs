//! RabbitMQ: queues with TTLs and dead-lettering, and the delayed-message plugin.

mod client;
mod plugin;
mod queue;

use std::cell::{Cell, RefCell};

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tokio::sync::Mutex;

use super::executor::Executor;
use super::host::{Host, Wire};
use super::profile::RabbitmqProfile;
use super::station::Station;

use crate::ports::amqp::{self, Route};
use crate::ports::{Error, OrderId, Result, Runtime};
use crate::random::Random;
use crate::scenario::{self, Scenario, Server};
use crate::time::{MS, Micros, SECOND, round_up};
use plugin::DelayedExchange;
use queue::{Arrival, Queue};

/// Messages that fall due together leave one by one, and each write to the consumer carries
/// what gathered during the one before. So they arrive in bursts that double, up to this many.
const LARGEST_BURST: usize = 64;

/// `dead_letter_worker_consumer_prefetch`: a quorum queue waits for its target to confirm this many.
const QUORUM_IN_FLIGHT: usize = 32;

/// Flow control stops reading from publishers who are this far ahead, so that queues keep their share of the processors.
const CREDIT: Micros = 10 * MS;

pub struct Broker {
    clock: Executor,
    host: Rc<Host>,
    profile: RabbitmqProfile,
    config: scenario::Rabbitmq,
    processors: Rc<Station>,
    /// Publishes pass through one channel process, which keeps them in order.
    channel: Station,
    random: RefCell<Random>,
    queues: RefCell<FxHashMap<String, Rc<Queue>>>,
    exchanges: RefCell<FxHashMap<String, Rc<DelayedExchange>>>,
    /// The plugin stores and releases in a single process.
    plugin: Station,
    /// When the publishes taken so far will have been confirmed. Publishers take turns to hold it.
    intake: Mutex<Micros>,
}

fn not_found(what: &str, name: &str) -> Error {
    Error::new(Server::Rabbitmq, format!("NOT_FOUND - no {what} '{name}'"))
}

impl Broker {
    pub fn new(
        clock: &Executor,
        processors: Rc<Station>,
        host: &Rc<Host>,
        profile: &RabbitmqProfile,
        settings: &Scenario,
        random: Random,
    ) -> Rc<Self> {
        Rc::new(Self {
            clock: clock.clone(),
            host: host.clone(),
            profile: profile.clone(),
            config: settings.rabbitmq.clone(),
            processors,
            channel: Station::new(settings.model.scale),
            random: RefCell::new(random),
            intake: Mutex::new(Micros::MIN / 2),
            queues: RefCell::default(),
            exchanges: RefCell::default(),
            plugin: Station::new(settings.model.scale),
        })
    }

    pub fn connect(self: &Rc<Self>, wire: Wire) -> Rc<dyn amqp::Connection> {
        Rc::new(client::Client { broker: self.clone(), wire, confirms: Cell::new(false) })
    }

    pub fn timer_memory(&self) -> u64 {
        let bytes = |queue: &Rc<Queue>| {
            queue.len() as u64
                * if queue.quorum { self.profile.quorum_message_bytes } else { self.profile.message_bytes }
        };
        let queued: u64 = self.queues.borrow().values().map(bytes).sum();
        let delayed: usize =
            self.exchanges.borrow().values().map(|exchange| exchange.waiting.calendar().len()).sum();
        queued + delayed as u64 * self.profile.plugin_message_bytes
    }

    pub fn recover(&self, crashed_at: Micros) {
        self.queues.borrow().values().for_each(|queue| queue.recover(crashed_at));
        self.exchanges.borrow().values().for_each(|exchange| exchange.lose_log_buffer(crashed_at));
    }

    /// While the memory alarm is on, nothing is read from a connection that publishes.
    async fn alarm_cleared(&self) {
        while self
            .config
            .memory_limit
            .is_some_and(|limit| self.profile.idle_bytes + self.timer_memory() > limit.0)
        {
            self.clock.sleep(SECOND).await;
        }
    }

    fn queue(&self, name: &str) -> Result<Rc<Queue>> {
        self.queues.borrow().get(name).cloned().ok_or_else(|| not_found("queue", name))
    }

    fn declare_queue(self: &Rc<Self>, spec: amqp::Queue<'_>) -> Result<()> {
        if self.queue(spec.name).is_err() {
            let target = spec.dead_letter_to.map(|name| self.queue(name)).transpose()?;
            let queue = Rc::new(Queue::new(spec, target));
            self.queues.borrow_mut().insert(spec.name.into(), queue.clone());
            self.clock.spawn(Box::pin(self.clone().expire_for_ever(queue)));
        }
        Ok(())
    }

    fn declare_delayed_exchange(self: &Rc<Self>, name: &str, queue: &str) -> Result<()> {
        let exchange = Rc::new(DelayedExchange::new(self.queue(queue)?));
        self.exchanges.borrow_mut().entry(name.into()).or_insert_with(|| {
            self.clock.spawn(Box::pin(exchange.clone().release_for_ever(self.clone())));
            exchange
        });
        Ok(())
    }

    /// Books work that one process must do itself, and work that any processor may share.
    fn work(
        &self,
        from: Micros,
        process: Option<&Station>,
        own_us: f64,
        shared_us: f64,
        messages: usize,
    ) -> Micros {
        let count = messages as f64;
        let own = self.processors.serve(from, own_us * count);
        let in_turn = process.map_or(from, |process| process.serve(from, own_us * count));
        own.max(in_turn).max(self.processors.serve(from, shared_us * count))
    }

    /// How many times as much this queue's work costs as a classic one's.
    fn cost_factor(&self, queue: &Queue) -> f64 {
        if queue.quorum { self.profile.quorum_factor } else { 1.0 }
    }

    fn confirm_wait(&self, quorum: bool) -> Micros {
        (if quorum { self.profile.quorum_confirm } else { self.profile.confirm })
            .draw(&mut self.random.borrow_mut())
    }

    /// Returns when the broker will confirm the messages.
    fn publish(
        &self,
        route: Route<'_>,
        ids: &[OrderId],
        confirmed: bool,
        persistent: bool,
    ) -> Result<Micros> {
        let profile = &self.profile;
        let arrival = self.clock.now() + profile.one_way_us;
        match route {
            Route::Queue { name, expiration_ms, priority } => {
                // A message that no queue takes is dropped, and still confirmed.
                let Ok(queue) = self.queue(name) else { return Ok(arrival) };
                let at = self.work(
                    arrival,
                    Some(&self.channel),
                    profile.publish_us,
                    (self.cost_factor(&queue) - 1.0) * profile.publish_us,
                    ids.len(),
                );
                if queue.refuses_more() {
                    return if confirmed {
                        Err(Error::new(Server::Rabbitmq, "the broker refused a message"))
                    } else {
                        Ok(at)
                    };
                }
                let expiration = expiration_ms.map(|ttl| ttl as Micros * MS);
                queue.push(
                    ids,
                    Arrival {
                        at,
                        expiration,
                        priority: priority.unwrap_or(0),
                        confirmed,
                        transient: !persistent,
                    },
                );
                Ok(at + self.confirm_wait(queue.quorum))
            }
            Route::Delayed { exchange: name, delay_ms } => {
                let exchange =
                    self.exchanges.borrow().get(name).cloned().ok_or_else(|| not_found("exchange", name))?;
                let stored = self.work(
                    arrival,
                    Some(&self.plugin),
                    profile.plugin_store_us,
                    profile.publish_us,
                    ids.len(),
                );
                exchange.store(ids, delay_ms, stored);
                Ok(stored + self.confirm_wait(false))
            }
        }
    }

    /// A queue has one timer, for its head, in whole milliseconds.
    async fn expire_for_ever(self: Rc<Self>, queue: Rc<Queue>) {
        let mut burst = 1;
        loop {
            let head = queue.changed.wait_for(|| queue.head_expiry()).await;
            if head > self.clock.now() {
                burst = 1;
                self.clock.until(round_up(head, MS)).await;
            }
            self.host.running().await;
            let expired =
                queue.take_expired(self.clock.now(), if queue.quorum { QUORUM_IN_FLIGHT } else { burst });
            burst = (2 * burst).min(LARGEST_BURST);
            let (profile, factor) = (&self.profile, self.cost_factor(&queue));
            let moved = self.work(
                self.clock.now(),
                None,
                factor * profile.dead_letter_us,
                factor * profile.deliver_us,
                expired.len(),
            );

            self.clock.until(moved + if queue.quorum { self.confirm_wait(true) } else { 0 }).await;
            queue.dead_letter(&expired, self.clock.now());
        }
    }
}
