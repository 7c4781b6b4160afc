//! Connections to the model broker.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use async_trait::async_trait;

use super::{Broker, CREDIT, Queue};
use crate::model::host::Wire;
use crate::ports::amqp::{self, Deliveries, Route};
use crate::ports::{Error, OrderId, Result, Runtime, Signal};
use crate::scenario::Server;

pub struct Client {
    pub broker: Rc<Broker>,
    pub wire: Wire,
    pub confirms: Cell<bool>,
}

#[async_trait(?Send)]
impl amqp::Connection for Client {
    async fn declare_queue(&self, queue: amqp::Queue<'_>) -> Result<()> {
        self.broker.declare_queue(queue)
    }

    async fn declare_delayed_exchange(&self, exchange: &str, queue: &str) -> Result<()> {
        self.broker.declare_delayed_exchange(exchange, queue)
    }

    async fn enable_confirms(&self) -> Result<()> {
        self.confirms.set(true);
        Ok(())
    }

    async fn publish(&self, route: Route<'_>, ids: &[OrderId], persistent: bool) -> Result<()> {
        let broker = &self.broker;
        self.wire.listen(broker.alarm_cleared()).await?;
        let mut intake = broker.intake.lock().await;
        self.wire.ask(broker.clock.until(*intake - CREDIT)).await?;
        let confirmed_at = broker.publish(route, ids, self.confirms.get(), persistent)?;
        *intake = confirmed_at;
        drop(intake);
        if self.confirms.get() {
            self.wire.ask(broker.clock.until(confirmed_at)).await?;
        }
        Ok(())
    }

    async fn consume(&self, queue: &str, prefetch: Option<u16>) -> Result<Rc<dyn amqp::Consumer>> {
        let Some(prefetch) = prefetch else {
            return Ok(AutoAck::start(&self.broker, self.broker.queue(queue)?, &self.wire));
        };
        Ok(Rc::new(Consumer {
            broker: self.broker.clone(),
            wire: self.wire.clone(),
            queue: self.broker.queue(queue)?,
            prefetch: prefetch.into(),
            unacked: RefCell::default(),
            last_tag: Cell::new(0),
        }))
    }
}

struct Consumer {
    broker: Rc<Broker>,
    wire: Wire,
    queue: Rc<Queue>,
    prefetch: usize,
    unacked: RefCell<VecDeque<OrderId>>,
    last_tag: Cell<u64>,
}

#[async_trait(?Send)]
impl amqp::Consumer for Consumer {
    async fn next(&self, most: usize) -> Result<Deliveries> {
        let credit = || self.prefetch - self.unacked.borrow().len();
        let ready = || self.queue.len() > 0 && credit() > 0;
        loop {
            // A consumer that is behind finds its next messages already prefetched.
            if !ready() {
                self.wire.listen(self.queue.changed.until(ready)).await?;
                let clock = &self.broker.clock;
                clock.until(clock.now() + self.broker.profile.one_way_us).await;
            }
            self.wire.ready().await?;
            let ids = self.queue.deliver(most.min(credit()));
            if !ids.is_empty() {
                self.unacked.borrow_mut().extend(&ids);
                self.last_tag.update(|tag| tag + ids.len() as u64);
                return Ok(Deliveries { ids, last_tag: self.last_tag.get() });
            }
        }
    }

    async fn ack(&self, tag: u64) -> Result<()> {
        self.wire.ready().await?;
        let mut unacked = self.unacked.borrow_mut();
        let settled = unacked.len().saturating_sub((self.last_tag.get() - tag) as usize);
        unacked.drain(..settled);
        self.queue.acknowledge(settled);
        Ok(())
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        self.queue.requeue(self.unacked.take());
    }
}

/// The broker sends it everything at once, and forgets it.
struct AutoAck {
    wire: Wire,
    inbox: RefCell<VecDeque<OrderId>>,
    arrived: Signal,
}

impl AutoAck {
    fn start(broker: &Broker, queue: Rc<Queue>, wire: &Wire) -> Rc<Self> {
        let consumer =
            Rc::new(Self { wire: wire.clone(), inbox: RefCell::default(), arrived: Signal::default() });
        let (wire, alive) = (wire.clone(), Rc::downgrade(&consumer));
        broker.clock.spawn(Box::pin(async move {
            while wire.listen(queue.changed.until(|| queue.len() > 0)).await.is_ok()
                && let Some(consumer) = alive.upgrade()
            {
                let ids = queue.deliver(usize::MAX);
                queue.acknowledge(ids.len());
                consumer.inbox.borrow_mut().extend(ids);
                consumer.arrived.notify();
            }
        }));
        consumer
    }
}

#[async_trait(?Send)]
impl amqp::Consumer for AutoAck {
    async fn next(&self, most: usize) -> Result<Deliveries> {
        if self.inbox.borrow().is_empty() {
            self.wire.listen(self.arrived.until(|| !self.inbox.borrow().is_empty())).await?;
        }
        let mut inbox = self.inbox.borrow_mut();
        let count = most.min(inbox.len());
        Ok(Deliveries { ids: inbox.drain(..count).collect(), last_tag: 0 })
    }

    async fn ack(&self, _tag: u64) -> Result<()> {
        Err(Error::new(Server::Rabbitmq, "PRECONDITION_FAILED - unknown delivery tag"))
    }
}
