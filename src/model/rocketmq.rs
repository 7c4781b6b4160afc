//! RocketMQ: delay levels and a timer wheel that move due messages into a topic, which consumers pull by offset.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use async_trait::async_trait;

use super::executor::Executor;
use super::host::{Host, Wire};
use super::profile::RocketmqProfile;
use super::station::Station;
use crate::alarms::Alarms;
use crate::ports::rocketmq::{self, Delay, Pulled};
use crate::ports::{Error, OrderId, Result, Runtime, Signal};
use crate::random::Random;
use crate::scenario::{self, Flush, Scenario, Server};
use crate::time::{DAY, MS, Micros, SECOND, round_up};

// The broker's own defaults.
const LEVEL_POLL: Micros = 100 * MS;
const LEVEL_CHECKPOINT: Micros = 10 * SECOND;
const TIMER_CHECKPOINT: Micros = SECOND;
const OFFSET_CHECKPOINT: Micros = 5 * SECOND;
const LONGEST_TIMER: Micros = 3 * DAY;
const LARGEST_PULL: usize = 32;
const LONG_POLL: Micros = 5 * SECOND;

pub struct Broker {
    clock: Executor,
    host: Rc<Host>,
    profile: RocketmqProfile,
    config: scenario::Rocketmq,
    processors: Rc<Station>,
    /// How many due messages the processors move between them at once.
    burst: usize,
    random: RefCell<Random>,
    queues: RefCell<Vec<Rc<Queue>>>,
}

#[derive(Default)]
struct Queue {
    levels: Waiting,
    wheel: Waiting,
    /// From `first_offset` on. Earlier messages can no longer be asked for.
    log: RefCell<VecDeque<OrderId>>,
    first_offset: Cell<u64>,
    committed: Cell<u64>,
    committed_at: Cell<Micros>,
    appended: Signal,
}

/// Messages that are not yet due. The store outlives a crash, but progress through it is saved only now and then.
#[derive(Default)]
struct Waiting {
    alarms: Alarms,
    /// When the progress will next be saved, and what has been released since it last was.
    unsaved: RefCell<(Micros, Vec<OrderId>)>,
}

impl Queue {
    fn append(&self, ids: &[OrderId]) {
        self.log.borrow_mut().extend(ids);
        self.appended.notify();
    }

    fn end(&self) -> u64 {
        self.first_offset.get() + self.log.borrow().len() as u64
    }

    /// `first_offset` is the committed offset as last saved.
    fn save_offset(&self, now: Micros) {
        if now >= round_up(self.committed_at.get() + 1, OFFSET_CHECKPOINT) {
            let passed = self.committed.get() - self.first_offset.replace(self.committed.get());
            self.log.borrow_mut().drain(..passed as usize);
        }
    }
}

impl Broker {
    pub fn start(
        clock: &Executor,
        processors: Rc<Station>,
        host: &Rc<Host>,
        profile: &RocketmqProfile,
        settings: &Scenario,
        random: Random,
    ) -> Rc<Self> {
        Rc::new(Self {
            clock: clock.clone(),
            host: host.clone(),
            profile: profile.clone(),
            config: settings.rocketmq.clone(),
            processors,
            burst: LARGEST_PULL * settings.model.scale.ceil() as usize,
            random: RefCell::new(random),
            queues: RefCell::default(),
        })
    }

    pub fn connect(self: &Rc<Self>, wire: Wire) -> Rc<dyn rocketmq::Connection> {
        Rc::new(Client { broker: self.clone(), wire })
    }

    /// What was released or consumed since the last checkpoint will be so again.
    pub fn forget_progress(&self) {
        let now = self.clock.now();
        for queue in self.queues.borrow().iter() {
            queue.save_offset(now);
            queue.committed.set(queue.first_offset.get());
            for waiting in [&queue.levels, &queue.wheel] {
                let (next_save, released) = waiting.unsaved.take();
                waiting.alarms.set(released.into_iter().filter(|_| now < next_save).map(|id| (now, id)));
            }
        }
    }

    fn queue(&self, number: u32) -> Result<Rc<Queue>> {
        self.queues
            .borrow()
            .get(number as usize)
            .cloned()
            .ok_or_else(|| Error::new(Server::Rocketmq, "the topic has no such queue"))
    }

    async fn release_for_ever(self: Rc<Self>, queue: Rc<Queue>, from_wheel: bool) {
        let (waiting, poll, checkpoint, cost) = match from_wheel {
            true => {
                (&queue.wheel, self.config.precision.0 / 10, TIMER_CHECKPOINT, self.profile.timer_release_us)
            }
            false => (&queue.levels, LEVEL_POLL, LEVEL_CHECKPOINT, self.profile.level_release_us),
        };
        let mut polled_at = Micros::MIN;
        loop {
            // Each poll waits its period after the one before has ended, so it drifts against the slots.
            let next = waiting.alarms.calendar().next_time();
            if next.is_none_or(|at| at > polled_at) {
                waiting.alarms.wait(&self.clock, poll + MS).await;
                self.clock.until(round_up(self.clock.now(), poll + MS)).await;
                polled_at = self.clock.now();
            }
            self.host.running().await;
            let due = waiting.alarms.take_due(polled_at, self.burst);
            self.clock.until(self.processors.share(self.clock.now(), cost, due.len())).await;
            queue.append(&due);
            let (next_save, released) = &mut *waiting.unsaved.borrow_mut();
            if released.is_empty() || self.clock.now() >= *next_save {
                released.clear();
                *next_save = round_up(self.clock.now() + 1, checkpoint);
            }
            released.extend(due);
        }
    }
}

struct Client {
    broker: Rc<Broker>,
    wire: Wire,
}

#[async_trait(?Send)]
impl rocketmq::Connection for Client {
    async fn create_topic(&self, queues: u32) -> Result<()> {
        for _ in 0..queues {
            let queue =
                Rc::new(Queue { committed_at: Cell::new(self.broker.clock.now()), ..Queue::default() });
            for from_wheel in [false, true] {
                self.broker
                    .clock
                    .spawn(Box::pin(self.broker.clone().release_for_ever(queue.clone(), from_wheel)));
            }
            self.broker.queues.borrow_mut().push(queue);
        }
        Ok(())
    }

    async fn send(&self, queue: u32, delay: Delay, ids: &[OrderId]) -> Result<()> {
        let (Broker { clock, profile, config, processors, random, .. }, queue) =
            (&*self.broker, self.broker.queue(queue)?);
        if matches!(delay, Delay::Millis(ms) if ms as Micros * MS > LONGEST_TIMER) {
            return Err(Error::new(Server::Rocketmq, "timer message illegal"));
        }
        let store = async {
            let stored =
                processors.share(clock.now() + profile.round_trip_us / 2, profile.send_us, ids.len());
            let all_at = |due| ids.iter().map(move |&id| (due, id));
            match delay {
                Delay::None => queue.append(ids),
                Delay::Level(level) => queue
                    .levels
                    .alarms
                    .set(all_at(stored + config.levels.0[level.min(config.levels.0.len()) - 1].0)),
                // A slot is read once it has ended.
                Delay::Millis(ms) => {
                    queue.wheel.alarms.set(all_at(round_up(stored + ms as Micros * MS, config.precision.0)))
                }
            }
            let flush =
                if config.flush == Flush::Sync { profile.flush.draw(&mut random.borrow_mut()) } else { 0 };
            clock.until(stored + flush + profile.round_trip_us / 2).await;
        };
        self.wire.ask(store).await
    }

    async fn committed_offset(&self, queue: u32) -> Result<u64> {
        self.wire.ready().await?;
        Ok(self.broker.queue(queue)?.committed.get())
    }

    async fn pull(&self, queue: u32, from: u64, most: usize, commit: u64) -> Result<Pulled> {
        let (Broker { clock, profile, processors, .. }, queue) = (&*self.broker, self.broker.queue(queue)?);
        self.wire.ready().await?;
        queue.save_offset(clock.now());
        queue.committed.update(|old| old.max(commit));
        queue.committed_at.set(clock.now());
        if queue.end() <= from {
            let clock: &dyn Runtime = clock;
            self.wire
                .listen(clock.by(clock.now() + LONG_POLL, queue.appended.until(|| queue.end() > from)))
                .await?;
        }
        self.wire
            .ask(clock.until(processors.serve(clock.now() + profile.round_trip_us, profile.pull_us)))
            .await?;
        let from = from.max(queue.first_offset.get());
        let log = queue.log.borrow();
        let ids: Vec<OrderId> = log
            .range((from - queue.first_offset.get()) as usize..)
            .take(most.min(LARGEST_PULL))
            .copied()
            .collect();
        Ok(Pulled { next_offset: from + ids.len() as u64, ids })
    }
}
