//! A fixed number of held database connections, lent first come, first served.

use std::cell::RefCell;
use std::rc::Rc;

use futures::future::try_join_all;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Context;
use crate::ports::Result;
use crate::ports::db::Connection;

pub struct Pool {
    context: Context,
    free: Semaphore,
    idle: RefCell<Vec<Slot>>,
}

#[derive(Default)]
struct Slot {
    number: u32,
    connection: Option<Box<dyn Connection>>,
}

impl Pool {
    pub fn new(context: &Context, size: u32) -> Rc<Self> {
        let slots = (1..=size).rev().map(|number| Slot { number, connection: None });
        Rc::new(Self {
            context: context.clone(),
            free: Semaphore::new(size as usize),
            idle: RefCell::new(slots.collect()),
        })
    }

    /// Opens every connection now, so that no order pays for it.
    pub async fn connect(self: &Rc<Self>) -> Result<()> {
        let mut leases = Vec::new();
        while self.free.available_permits() > 0 {
            leases.push(self.lease().await);
        }
        try_join_all(leases.iter_mut().map(Lease::connect)).await?;
        leases.reverse();
        Ok(())
    }

    pub async fn lease(self: &Rc<Self>) -> Lease {
        match self.idle_lease() {
            Some(lease) => lease,
            None => self.lend(self.free.acquire().await.expect("the semaphore is never closed")),
        }
    }

    /// Unless that would mean waiting.
    pub fn idle_lease(self: &Rc<Self>) -> Option<Lease> {
        self.free.try_acquire().ok().map(|permit| self.lend(permit))
    }

    fn lend(self: &Rc<Self>, permit: SemaphorePermit<'_>) -> Lease {
        permit.forget();
        let slot = self.idle.borrow_mut().pop().expect("a permit stands for an idle slot");
        Lease { pool: self.clone(), slot }
    }
}

pub struct Lease {
    pool: Rc<Pool>,
    slot: Slot,
}

impl Lease {
    pub fn number(&self) -> u32 {
        self.slot.number
    }

    pub fn is_connected(&self) -> bool {
        self.slot.connection.is_some()
    }

    pub async fn connect(&mut self) -> Result<()> {
        self.run(async |_| Ok(())).await
    }

    /// Connects if need be. A connection that fails or is interrupted is never used again.
    pub async fn run<T>(&mut self, work: impl AsyncFnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        let context = &self.pool.context;
        let mut connection = match self.slot.connection.take() {
            Some(connection) => connection,
            None => context.network.db(context.role).await?,
        };
        let value = work(connection.as_mut()).await?;
        self.slot.connection = Some(connection);
        Ok(value)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.pool.idle.borrow_mut().push(std::mem::take(&mut self.slot));
        self.pool.free.add_permits(1);
    }
}
