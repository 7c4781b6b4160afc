//! Publishing and consuming, as both RabbitMQ strategies do them.

use std::cell::RefCell;

use std::convert::Infallible;
use std::rc::Rc;

use async_trait::async_trait;
use futures::future::try_join_all;

use super::Group;
use super::window::Window;

use crate::ports::Result;
use crate::ports::amqp::{Connection, Queue, Route};
use crate::scenario::{Ack, QueueType};
use crate::shop::{Closer, Context, Link, Timer, Timers};
use crate::time::{MS, Micros};

/// The queue that closers consume.
pub const DUE: &str = "due";

/// Acknowledgements are gathered for this long, as each costs the broker more than a message.
const ACK_DELAY: Micros = 20 * MS;

pub fn queue<'a>(context: &Context, name: &'a str) -> Queue<'a> {
    Queue { name, quorum: context.settings.rabbitmq.queue == QueueType::Quorum, ..Queue::default() }
}

pub trait Router {
    fn route(&self, group: &Group, now: Micros) -> Route<'_>;
}

pub struct Publisher {
    context: Context,
    router: Rc<dyn Router>,
    link: Link<dyn Connection>,
}

impl Publisher {
    pub fn client(context: &Context, router: Rc<dyn Router>) -> Rc<dyn Timers> {
        Rc::new(Self { context: context.clone(), router, link: Link::default() })
    }

    async fn open(&self) -> Result<Rc<dyn Connection>> {
        let connection = self.context.network.amqp(self.context.role).await?;
        if self.context.settings.rabbitmq.confirms {
            connection.enable_confirms().await?;
        }
        Ok(connection)
    }
}

#[async_trait(?Send)]
impl Timers for Publisher {
    async fn arm(&self, timers: &[Timer]) -> Result<()> {
        let groups = Group::split(timers, &self.context);
        let publish = async |broker: &(dyn Connection + 'static)| {
            let now = self.context.now();
            let route = |group: &Group| match group.latest < now {
                true => Route::Queue { name: DUE, expiration_ms: None, priority: None },
                false => self.router.route(group, now),
            };
            try_join_all(groups.iter().map(|group| {
                broker.publish(route(group), &group.ids, self.context.settings.rabbitmq.persistent)
            }))
            .await
        };
        self.link.run(async || self.open().await, publish).await?;
        Ok(())
    }
}

/// Consumes the due queue, acknowledging each message once its order has been handled.
pub async fn consume(closer: &Rc<Closer>) -> Result<Infallible> {
    let context = &closer.context;
    let broker = context.network.amqp(context.role).await?;
    let rabbitmq = &context.settings.rabbitmq;
    let prefetch = (rabbitmq.ack == Ack::Manual).then_some(rabbitmq.prefetch as u16);
    let consumer = broker.consume(DUE, prefetch).await?;
    let window = Rc::new(RefCell::new(AckWindow {
        prefetch: rabbitmq.prefetch.into(),
        batches: Window::default(),
        acked_to: 0,
    }));
    loop {
        let worker = closer.worker().await;
        let deliveries = consumer.next(closer.batch()).await?;
        if prefetch.is_none() {
            worker.start(deliveries.ids);
            continue;
        }
        window.borrow_mut().batches.open(deliveries.last_tag);
        let (consumer, window, runtime) = (consumer.clone(), window.clone(), context.runtime.clone());
        context.process.spawn(async move {
            let _ = worker.close(&deliveries.ids).await;
            let wait = window.borrow_mut().finish(deliveries.last_tag);
            let Some(wait) = wait else { return };
            runtime.sleep(wait).await;
            let tag = window.borrow_mut().take();
            if let Some(tag) = tag {
                // A lost connection also ends `next`, which reports it.
                consumer.ack(tag).await.ok();
            }
        });
    }
}

struct AckWindow {
    prefetch: u64,
    batches: Window,
    acked_to: u64,
}

impl AckWindow {
    /// How long the caller should wait before acknowledging, unless that falls to another.
    fn finish(&mut self, last_tag: u64) -> Option<Micros> {
        let first_unacked = self.batches.finished_to == self.acked_to;
        let moved = self.batches.finish(last_tag);
        let credit_running_low = self.batches.finished_to - self.acked_to >= self.prefetch / 10;
        (moved && (credit_running_low || first_unacked)).then_some(if credit_running_low {
            0
        } else {
            ACK_DELAY
        })
    }

    fn take(&mut self) -> Option<u64> {
        let finished_to = self.batches.finished_to;
        (std::mem::replace(&mut self.acked_to, finished_to) < finished_to).then_some(finished_to)
    }
}
