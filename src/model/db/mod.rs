//! A database under READ COMMITTED: statements queue for processors, and writers for row locks.

mod table;

use std::cell::RefCell;
use std::rc::Rc;

use async_trait::async_trait;

use super::executor::Executor;
use super::profile::DbProfile;
use super::station::Station;
use crate::ports::db::{self, Condition, Counters, NewOrder, Order, Schema, Search, Status, StoredOrder};
use crate::ports::{OrderId, Result, Role, Runtime, Signal};
use crate::random::Random;
use crate::time::{Micros, SECOND};
use table::{Row, Table};

pub struct Database {
    clock: Executor,
    profile: DbProfile,
    processors: Station,
    table: RefCell<Table>,
    unlocked: Signal,
    random: RefCell<Random>,
    closing_load: RefCell<Load>,
}

#[derive(Default)]
struct Load {
    statements: u64,
    rows_read: u64,
    rows_written: u64,
    busy_us: f64,
    cpu_us: f64,
    /// When searches under way will end. A long one counts as it goes, not all at its start.
    search_ends: Vec<Micros>,
}

impl Database {
    pub fn new(clock: &Executor, profile: &DbProfile, schema: Schema, random: Random) -> Rc<Self> {
        Rc::new(Self {
            clock: clock.clone(),
            profile: profile.clone(),
            processors: Station::new(profile.cores),
            table: RefCell::new(Table::new(schema)),
            unlocked: Signal::default(),
            random: RefCell::new(random),
            closing_load: RefCell::default(),
        })
    }

    pub fn connect(self: &Rc<Self>, role: Role) -> Box<dyn db::Connection> {
        Box::new(Session { db: self.clone(), role, locks: Vec::new() })
    }

    pub fn counters(&self) -> Counters {
        let now = self.clock.now();
        let mut load = self.closing_load.borrow_mut();
        load.search_ends.retain(|&end| end > now);
        let to_come: Micros = load.search_ends.iter().map(|end| end - now).sum();
        let seconds = |micros: f64| Some((micros - to_come as f64).max(0.0) / SECOND as f64);
        Counters {
            statements: Some(load.statements as f64),
            rows_read: Some(load.rows_read as f64),
            rows_written: Some(load.rows_written as f64),
            busy_s: seconds(load.busy_us),
            cpu_s: seconds(load.cpu_us),
        }
    }

    pub fn stored_orders(&self, visit: &mut dyn FnMut(StoredOrder)) {
        self.table.borrow().stored_orders().for_each(visit);
    }
}

struct Session {
    db: Rc<Database>,
    role: Role,
    locks: Vec<OrderId>,
}

impl Session {
    fn count(&self, add: impl FnOnce(&mut Load)) {
        if self.role == Role::Closer {
            add(&mut self.db.closing_load.borrow_mut());
        }
    }

    /// Sends a statement, and waits until the server has spent `cost` on it.
    async fn begin_statement(&self, cost: f64) {
        let Database { clock, profile, processors, .. } = &*self.db;
        let executing = profile.execute_us + cost;
        self.count(|load| {
            load.statements += 1;
            load.busy_us += executing;
            load.cpu_us += executing + profile.overhead_us;
        });
        clock
            .until(processors.serve(clock.now() + profile.round_trip_us, executing + profile.overhead_us))
            .await;
    }

    async fn look_up(&self, ids: &[OrderId]) {
        self.count(|load| load.rows_read += ids.len() as u64);
        self.begin_statement(self.db.profile.lookup_row_us * ids.len() as f64).await;
    }

    async fn write_and_commit(&self, cost: f64) {
        let Database { clock, profile, processors, random, .. } = &*self.db;
        let executing = profile.write_us + cost;
        self.count(|load| {
            load.busy_us += executing;
            load.cpu_us += executing + profile.commit_us;
        });
        let flush = profile.flush.draw(&mut random.borrow_mut());
        clock.until(processors.serve(clock.now(), executing + profile.commit_us) + flush).await;
    }

    /// Locks the rows that meet the condition, judged again after any wait for another writer.
    async fn lock(&mut self, ids: &[OrderId], condition: Condition) {
        let (db, locks) = (&self.db, &mut self.locks);
        let began = db.clock.now();
        let try_lock = || {
            let mut table = db.table.borrow_mut();
            if ids.iter().map(|&id| table.row(id)).any(|row| row.locked() && row.meets(condition)) {
                return false;
            }
            for &id in ids {
                let row = table.row(id);
                if row.meets(condition) && !row.locked() {
                    table.row_mut(id).set_locked(true);
                    locks.push(id);
                }
            }
            true
        };
        db.unlocked.until(try_lock).await;
        self.count(|load| load.busy_us += (db.clock.now() - began) as f64);
    }

    /// Readers see the change only now, at commit.
    fn unlock(&mut self, change: impl Fn(&mut Row)) -> Vec<OrderId> {
        let mut table = self.db.table.borrow_mut();
        for &id in &self.locks {
            let row = table.row_mut(id);
            change(row);
            row.set_locked(false);
        }
        self.db.unlocked.notify();
        let changed = self.locks.clone();
        self.locks.clear();
        changed
    }

    async fn update(
        &mut self,
        ids: &[OrderId],
        condition: Condition,
        ledger_rows: impl Fn(Row) -> u64,
        change: impl Fn(&mut Row, Micros),
    ) -> Vec<OrderId> {
        self.look_up(ids).await;
        self.lock(ids, condition).await;
        if self.locks.is_empty() {
            return Vec::new();
        }
        let updated = self.locks.len() as u64;
        let appended: u64 = self.locks.iter().map(|&id| ledger_rows(self.db.table.borrow().row(id))).sum();
        self.count(|load| load.rows_written += updated + appended);
        let profile = &self.db.profile;
        self.write_and_commit(
            profile.update_row_us * updated as f64 + profile.ledger_row_us * appended as f64,
        )
        .await;
        let now = self.db.clock.now();
        self.unlock(|row| change(row, now))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.unlock(|_| {});
    }
}

#[async_trait(?Send)]
impl db::Connection for Session {
    async fn insert(&mut self, orders: &[NewOrder]) -> Result<()> {
        self.begin_statement(0.0).await;
        self.write_and_commit(self.db.profile.insert_row_us * orders.len() as f64).await;
        self.db.table.borrow_mut().insert(orders);
        Ok(())
    }

    async fn pay(&mut self, ids: &[OrderId]) -> Result<Vec<OrderId>> {
        Ok(self.update(ids, Condition::Is(Status::Unpaid), |_| 0, |row, _| row.pay()).await)
    }

    async fn read(&mut self, ids: &[OrderId]) -> Result<Vec<Order>> {
        self.look_up(ids).await;
        let table = self.db.table.borrow();
        Ok(ids.iter().filter_map(|&id| table.order(id)).collect())
    }

    async fn close(&mut self, ids: &[OrderId], condition: Condition) -> Result<Vec<OrderId>> {
        Ok(self.update(ids, condition, |row| 2 + u64::from(row.coupon()), Row::close).await)
    }

    async fn search(&mut self, search: Search) -> Result<Vec<Order>> {
        self.begin_statement(0.0).await;
        // The page is as of the statement's start, however long it then takes.
        let (page, examined) = self.db.table.borrow_mut().search(search);
        let profile = &self.db.profile;
        let cost = profile.scan_row_us * examined as f64 + profile.lookup_row_us * page.len() as f64;
        let end = self.db.processors.serve(self.db.clock.now(), cost);
        self.count(|load| {
            load.busy_us += cost;
            load.cpu_us += cost;
            load.rows_read += examined;
            load.search_ends.push(end);
        });
        self.db.clock.until(end).await;
        Ok(page)
    }
}
