//! Publishing and consuming, as both RabbitMQ strategies do them.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::rc::Rc;

use async_trait::async_trait;
use futures::future::try_join_all;

use super::Group;
use super::link::Link;
use crate::ports::Result;
use crate::ports::amqp::{Connection, Route};
use crate::shop::{Closer, Context, Timer, Timers};
use crate::time::Micros;

/// The queue that closers consume.
pub const DUE: &str = "due";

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
        Rc::new(Self { context: context.clone(), router, link: Link::new() })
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
    async fn connect(&self) -> Result<()> {
        self.arm(&[]).await
    }

    async fn arm(&self, timers: &[Timer]) -> Result<()> {
        let groups = Group::split(timers, &self.context);
        let publish = async |broker: &(dyn Connection + 'static)| {
            let now = self.context.now();
            try_join_all(groups.iter().map(|group| broker.publish(self.router.route(group, now), &group.ids)))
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
    let consumer = broker.consume(DUE, context.settings.rabbitmq.prefetch as u16).await?;
    let window = Rc::new(RefCell::new(AckWindow::default()));
    loop {
        let worker = closer.worker().await;
        let deliveries = consumer.next(closer.batch()).await?;
        window.borrow_mut().open(deliveries.last_tag);
        let (consumer, window) = (consumer.clone(), window.clone());
        context.process.spawn(async move {
            worker.close(&deliveries.ids).await;
            let ready = window.borrow_mut().finish(deliveries.last_tag);
            if let Some(tag) = ready {
                // A lost connection also ends `next`, which reports it.
                consumer.ack(tag).await.ok();
            }
        });
    }
}

/// Batches finish in any order, but an acknowledgement covers everything before it.
#[derive(Default)]
struct AckWindow {
    batches: VecDeque<(u64, bool)>,
}

impl AckWindow {
    fn open(&mut self, last_tag: u64) {
        self.batches.push_back((last_tag, false));
    }

    /// The highest tag that can now be acknowledged.
    fn finish(&mut self, last_tag: u64) -> Option<u64> {
        let place = self.batches.partition_point(|&(tag, _)| tag < last_tag);
        self.batches[place].1 = true;
        let finished = self.batches.iter().take_while(|&&(_, done)| done).count();
        self.batches.drain(..finished).next_back().map(|(tag, _)| tag)
    }
}

#[cfg(test)]
mod tests {
    use super::AckWindow;

    #[test]
    fn an_unfinished_batch_holds_back_later_acknowledgements() {
        let mut window = AckWindow::default();
        [10, 20, 30].into_iter().for_each(|tag| window.open(tag));
        assert_eq!([20, 10, 30].map(|tag| window.finish(tag)), [None, Some(20), Some(30)]);
    }
}
