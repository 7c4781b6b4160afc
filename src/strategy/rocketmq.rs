//! Sending and pulling, as both RocketMQ strategies do them.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::rc::Rc;

use async_trait::async_trait;
use futures::future::try_join_all;

use super::window::Window;
use super::{Group, Strategy};
use crate::ports::Result;
use crate::ports::rocketmq::{Connection, Delay};
use crate::shop::{Closer, Context, Link, Timer, Timers};

/// The topic has a queue for each closer instance.
#[derive(Clone, Copy)]
pub struct Rocketmq {
    /// For a group that is not yet due.
    pub delay: fn(&Group, &Context) -> Delay,
}

#[async_trait(?Send)]
impl Strategy for Rocketmq {
    async fn prepare(&self, context: &Context) -> Result<()> {
        context.network.rocketmq(context.role).await?.create_topic(context.settings.close.instances).await
    }

    fn timers(self: Rc<Self>, context: &Context) -> Option<Rc<dyn Timers>> {
        Some(Rc::new(Producer {
            context: context.clone(),
            strategy: *self,
            link: Link::default(),
            queue: Cell::new(0),
        }))
    }

    async fn feed(&self, closer: &Rc<Closer>) -> Result<Infallible> {
        let (context, queue) = (&closer.context, closer.instance);
        let broker = context.network.rocketmq(context.role).await?;
        let mut offset = broker.committed_offset(queue).await?;
        let mut window = Rc::new(RefCell::new(Window::starting_at(offset)));
        loop {
            let worker = closer.worker().await;
            let finished_to = window.borrow().finished_to;
            let pulled = broker.pull(queue, offset, closer.batch(), finished_to).await?;
            if pulled.next_offset < offset {
                // The broker has lost the end of its queue.
                window = Rc::new(RefCell::new(Window::starting_at(pulled.next_offset)));
            }
            offset = pulled.next_offset;
            if !pulled.ids.is_empty() {
                window.borrow_mut().open(offset);
                let window = window.clone();
                context.process.spawn(async move {
                    let _ = worker.close(&pulled.ids).await;
                    window.borrow_mut().finish(pulled.next_offset);
                });
            }
        }
    }
}

struct Producer {
    context: Context,
    strategy: Rocketmq,
    link: Link<dyn Connection>,
    queue: Cell<u32>,
}

#[async_trait(?Send)]
impl Timers for Producer {
    async fn arm(&self, timers: &[Timer]) -> Result<()> {
        let (context, groups) = (&self.context, Group::split(timers, &self.context));
        let send = async |broker: &(dyn Connection + 'static)| {
            let sends = groups.iter().map(|group| {
                self.queue.update(|queue| (queue + 1) % context.settings.close.instances);
                let delay = if group.latest < context.now() {
                    Delay::None
                } else {
                    (self.strategy.delay)(group, context)
                };
                broker.send(self.queue.get(), delay, &group.ids)
            });
            try_join_all(sends).await.map(drop)
        };
        self.link.run(async || context.network.rocketmq(context.role).await, send).await
    }
}
