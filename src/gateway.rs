//! The payment provider: it takes the money first, keeps its own ledger, and tells the shop later.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures::channel::oneshot;
use rand::RngExt;

use crate::alarms::Alarms;
use crate::evidence::{Actor, Event, Plan, Recorder, Step};
use crate::ports::{OrderId, Process, Runtime};
use crate::random::{Purpose, Random, Streams};
use crate::scenario::{self, Scenario, Schedule};
use crate::time::{Micros, SECOND};
use crate::workload::delay;

/// A callback that is not acknowledged within this long is tried again.
const CALLBACK_TIMEOUT: Micros = 5 * SECOND;

/// Whom the gateway calls back.
pub trait Merchant {
    /// The receiver gets a value once the payments are recorded.
    fn call_back(&self, ids: Vec<OrderId>) -> oneshot::Receiver<()>;
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Open,
    Closed,
    Charged,
}

#[derive(Clone, Copy, Default)]
struct Trade {
    state: State,
    failed_callbacks: u8,
    acknowledged: bool,
}

/// What a trade's random numbers are for.
#[derive(Clone, Copy)]
enum Draw {
    Delay,
    Loss,
    Duplicate,
}

pub struct Gateway {
    settings: scenario::Gateway,
    tick: Micros,
    shortest_timeout: Micros,
    streams: Streams,
    runtime: Rc<dyn Runtime>,
    evidence: Rc<dyn Recorder>,
    trades: RefCell<Vec<Trade>>,
    /// Empty if trades never expire.
    expiries: RefCell<Vec<Micros>>,
    callbacks: Alarms,
    calls_under_way: Cell<u32>,
}

impl Gateway {
    pub fn new(settings: &Scenario, runtime: Rc<dyn Runtime>, evidence: Rc<dyn Recorder>) -> Rc<Self> {
        Rc::new(Self {
            settings: settings.gateway.clone(),
            tick: settings.load.tick.0.max(1),
            shortest_timeout: Schedule::of(settings).shortest(),
            streams: Streams::new(settings.seed, Purpose::Gateway),
            runtime,
            evidence,
            trades: RefCell::default(),
            expiries: RefCell::default(),
            callbacks: Alarms::default(),
            calls_under_way: Cell::new(0),
        })
    }

    /// Takes each plan once, by rising id. The ids between are other shards'.
    pub fn open_trades(&self, plans: &[Plan]) {
        let (mut trades, mut expiries) = (self.trades.borrow_mut(), self.expiries.borrow_mut());
        for plan in plans {
            trades.resize(plan.id as usize + 1, Trade::default());
            if let Some(offset) = self.settings.expires {
                expiries.resize(plan.id as usize + 1, plan.deadline + offset.0);
            }
        }
    }

    pub fn charge(&self, ids: &[OrderId]) {
        let (now, mut trades, expiries) =
            (self.runtime.now(), self.trades.borrow_mut(), self.expiries.borrow());
        let (charged, refused): (Vec<_>, Vec<_>) = ids.iter().partition(|&&id| {
            trades[id as usize].state == State::Open && expiries.get(id as usize).is_none_or(|&at| now <= at)
        });
        for &id in &charged {
            trades[id as usize].state = State::Charged;
        }
        self.callbacks
            .set(charged.iter().map(|&id| (now + self.delay(&mut self.random(id, Draw::Delay)), id)));
        self.record(Step::Charged, &charged);
        self.record(Step::ChargeRefused, &refused);
    }

    /// The orders that were charged, then the rest, whose trades it closes if asked to.
    pub async fn ask(&self, ids: &[OrderId], close_trades: bool) -> (Vec<OrderId>, Vec<OrderId>) {
        let one_way = self.settings.latency.0 / 2;
        self.runtime.sleep(one_way).await;
        let is_charged = |id: &&OrderId| self.trades.borrow()[**id as usize].state == State::Charged;
        let (charged, rest): (Vec<_>, Vec<OrderId>) = ids.iter().partition(is_charged);
        for &id in rest.iter().filter(|_| close_trades) {
            self.trades.borrow_mut()[id as usize].state = State::Closed;
        }
        self.runtime.sleep(one_way).await;
        (charged, rest)
    }

    pub fn refund(&self, ids: &[OrderId]) {
        ids.iter().for_each(|&id| self.trades.borrow_mut()[id as usize].state = State::Closed);
        self.record(Step::Refunded, ids);
    }

    /// Whether no callback is under way, or due before this instant.
    pub fn is_quiet_until(&self, at: Micros) -> bool {
        self.calls_under_way.get() == 0 && self.callbacks.calendar().next_time().is_none_or(|next| next > at)
    }

    pub async fn call_back_for_ever(self: Rc<Self>, process: Process, merchant: Rc<dyn Merchant>) {
        loop {
            self.callbacks.wait(&*self.runtime, self.tick).await;
            let due = self.callbacks.take_due(self.runtime.now(), if self.tick == 1 { 1 } else { 10_000 });
            let is_lost = |id: &OrderId| self.random(*id, Draw::Loss).random::<f64>() < self.settings.loss.0;
            let (lost, sent): (Vec<_>, Vec<_>) = due.into_iter().partition(is_lost);
            self.retry(&lost);
            if sent.is_empty() {
                continue;
            }
            let (gateway, reply) = (self.clone(), merchant.call_back(sent.clone()));
            self.calls_under_way.update(|count| count + 1);
            process.spawn(async move {
                match gateway.runtime.by(gateway.runtime.now() + CALLBACK_TIMEOUT, reply).await {
                    Some(Ok(())) => gateway.acknowledged(sent),
                    _ => gateway.retry(&sent),
                }
                gateway.calls_under_way.update(|count| count - 1);
            });
        }
    }

    fn acknowledged(&self, mut ids: Vec<OrderId>) {
        ids.retain(|&id| !std::mem::replace(&mut self.trades.borrow_mut()[id as usize].acknowledged, true));
        self.record(Step::CallbacksEnded, &ids);
        for &id in ids.iter().filter(|_| self.settings.duplicates.0 > 0.0) {
            let mut random = self.random(id, Draw::Duplicate);
            if random.random::<f64>() < self.settings.duplicates.0 {
                self.callbacks.set([(self.runtime.now() + self.delay(&mut random), id)]);
            }
        }
    }

    fn retry(&self, ids: &[OrderId]) {
        self.record(Step::CallbackLost, ids);
        for &id in ids {
            let trade = &mut self.trades.borrow_mut()[id as usize];
            match self.settings.retries.get(usize::from(trade.failed_callbacks)) {
                _ if trade.acknowledged => {}
                Some(wait) => self.callbacks.set([(self.runtime.now() + wait.0, id)]),
                None => self.record(Step::CallbacksEnded, &[id]),
            }
            trade.failed_callbacks += 1;
        }
    }

    /// The same for every strategy and engine.
    fn random(&self, id: OrderId, draw: Draw) -> Random {
        let attempt = match draw {
            Draw::Loss => self.trades.borrow()[id as usize].failed_callbacks,
            Draw::Delay | Draw::Duplicate => 0,
        };
        self.streams.stream(u64::from(id) << 16 | u64::from(attempt) << 8 | draw as u64)
    }

    fn delay(&self, random: &mut Random) -> Micros {
        delay::draw(&self.settings.callback_delay, self.shortest_timeout, random)
    }

    fn record(&self, step: Step, ids: &[OrderId]) {
        if !ids.is_empty() {
            self.evidence.record(Event { at: self.runtime.now(), actor: Actor::Gateway, step }, ids);
        }
    }
}
