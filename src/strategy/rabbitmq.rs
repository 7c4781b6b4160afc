//! Publishing and consuming, as both RabbitMQ strategies do them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::rc::Rc;

use async_trait::async_trait;
use futures::future::try_join_all;

use super::Group;

use crate::ports::Result;
use crate::ports::amqp::{Connection, Route};
use crate::shop::{Closer, Context, Link, Timer, Timers};
use crate::time::{MS, Micros};

/// The queue that closers consume.
pub const DUE: &str = "due";

/// Acknowledgements are gathered for this long, as each costs the broker more than a message.
const ACK_DELAY: Micros = 20 * MS;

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
                true => Route::Queue { name: DUE, expiration_ms: None },
                false => self.router.route(group, now),
            };
            try_join_all(groups.iter().map(|group| broker.publish(route(group), &group.ids))).await
        };
        self.link.run(async || self.open().await, publish).await?;
        Ok(())
    }
}

/// Consumes the due queue, acknowledging each message once its order has been handled.
pub async fn consume(closer: &Rc<Closer>) -> Result<Infallible> {
    let context = &closer.context;
    let broker = context.network.amqp(context.role).await?;
    let consumer = broker.consume(DUE, context.settings.rabbitmq.prefetch as u16).await?;
    let window = Rc::new(RefCell::new(AckWindow {
        prefetch: context.settings.rabbitmq.prefetch.into(),
        ..AckWindow::default()
    }));
    loop {
        let worker = closer.worker().await;
        let deliveries = consumer.next(closer.batch()).await?;
        window.borrow_mut().open(deliveries.last_tag);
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

/// Batches finish in any order, but an acknowledgement covers everything before it.
#[derive(Default)]
struct AckWindow {
    prefetch: u64,
    batches: VecDeque<(u64, bool)>,
    finished_to: u64,
    acked_to: u64,
}

impl AckWindow {
    fn open(&mut self, last_tag: u64) {
        self.batches.push_back((last_tag, false));
    }

    /// How long the caller should wait before acknowledging, unless that falls to another.
    fn finish(&mut self, last_tag: u64) -> Option<Micros> {
        let place = self.batches.partition_point(|&(tag, _)| tag < last_tag);
        self.batches[place].1 = true;
        let finished = self.batches.iter().take_while(|&&(_, done)| done).count();
        let first_unacked = self.finished_to == self.acked_to;
        self.finished_to = self.batches.drain(..finished).next_back()?.0;
        let credit_running_low = self.finished_to - self.acked_to >= self.prefetch / 10;
        if credit_running_low { Some(0) } else { first_unacked.then_some(ACK_DELAY) }
    }

    fn take(&mut self) -> Option<u64> {
        (std::mem::replace(&mut self.acked_to, self.finished_to) < self.finished_to)
            .then_some(self.finished_to)
    }
}

#[cfg(test)]
mod tests {
    use super::AckWindow;

    #[test]
    fn an_unfinished_batch_holds_back_later_acknowledgements() {
        let mut window = AckWindow::default();
        [10, 20, 30].into_iter().for_each(|tag| window.open(tag));
        let mut acknowledge = |tag| window.finish(tag).and_then(|_| window.take());
        assert_eq!([20, 10, 30].map(&mut acknowledge), [None, Some(20), Some(30)]);
    }
}
