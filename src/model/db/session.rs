//! One connection to the model database: what its statements cost, lock and change.

use std::rc::Rc;

use async_trait::async_trait;

use super::table::{Change, Row};
use super::{Database, Load};
use crate::model::host::Wire;
use crate::ports::db::{self, Condition, NewOrder, Order, Search, Status};
use crate::ports::{OrderId, Result, Role, Runtime};
use crate::scenario::DbKind;
use crate::time::Micros;

/// A long search takes turns on the processors, as the operating system would make it.
const TIME_SLICE_US: f64 = 4000.0;

pub fn open(db: Rc<Database>, wire: Wire, role: Role) -> Box<dyn db::Connection> {
    let session = Session {
        db,
        role,
        locks: Vec::new(),
        changes: Vec::new(),
        inserts: Vec::new(),
        in_transaction: false,
    };
    Box::new(Client { wire, session })
}

fn exists(row: Row) -> bool {
    row.meets(Condition::Always)
}

struct Session {
    db: Rc<Database>,
    role: Role,
    locks: Vec<OrderId>,
    /// Readers see these only at commit.
    changes: Vec<(OrderId, Change)>,
    inserts: Vec<NewOrder>,
    in_transaction: bool,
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
            .until(processors.serve(
                clock.now() + profile.round_trip_us,
                executing + profile.overhead_us + profile.client_us,
            ))
            .await;
    }

    async fn look_up(&self, rows: usize) {
        self.count(|load| load.rows_read += rows as u64);
        self.begin_statement(self.db.profile.lookup_row_us * rows as f64).await;
    }

    /// Spends `executing` on a write, and commits it unless a transaction is open.
    async fn write(&mut self, executing: f64) -> Vec<OrderId> {
        let Database { clock, profile, processors, random, .. } = &*self.db;
        let (commit, flush) = match self.in_transaction {
            true => (0.0, 0),
            false => (profile.commit_us, profile.flush.draw(&mut random.borrow_mut())),
        };
        self.count(|load| {
            load.busy_us += executing;
            load.cpu_us += executing + commit;
        });
        clock.until(processors.serve(clock.now(), executing + commit) + flush).await;
        if self.in_transaction { Vec::new() } else { self.finish() }
    }

    /// Locks and returns the rows that meet the condition, judged again after any wait for another writer.
    async fn lock(&mut self, ids: &[OrderId], meets: impl Fn(Row) -> bool) -> Vec<OrderId> {
        let (db, own) = (&self.db, &self.locks);
        let began = db.clock.now();
        let try_lock = || {
            let mut table = db.table.borrow_mut();
            own.iter().for_each(|&id| table.row_mut(id).set_locked(false));
            let must_wait = ids.iter().map(|&id| table.row(id)).any(|row| row.locked() && meets(row));
            let mut take = |&id: &OrderId| {
                let wanted = meets(table.row(id)) && !table.row(id).locked();
                if wanted {
                    table.row_mut(id).set_locked(true);
                }
                wanted
            };
            let taken = (!must_wait).then(|| ids.iter().copied().filter(&mut take).collect::<Vec<_>>());
            own.iter().for_each(|&id| table.row_mut(id).set_locked(true));
            taken
        };
        let taken = db.unlocked.wait_for(try_lock).await;
        self.count(|load| load.busy_us += (db.clock.now() - began) as f64);
        self.locks.extend(&taken);
        taken
    }

    /// Applies what was written and frees the locks. Returns the inserts that were refused.
    fn finish(&mut self) -> Vec<OrderId> {
        let (mut table, now) = (self.db.table.borrow_mut(), self.db.clock.now());
        self.changes.drain(..).for_each(|(id, change)| table.row_mut(id).apply(change, now));
        if !self.locks.is_empty() {
            self.locks.drain(..).for_each(|id| table.row_mut(id).set_locked(false));
            self.db.unlocked.notify();
        }
        let refused = table.insert(&self.inserts);
        self.inserts.clear();
        refused
    }

    /// MySQL has no `RETURNING` and no writing `WITH`, so it needs more statements, which go in one packet.
    async fn more_on_mysql(&self, statements: usize, rows_read: usize) {
        let Database { clock, profile, processors, kind, .. } = &*self.db;
        if *kind == DbKind::Mysql {
            let executing = profile.execute_us * statements as f64 + profile.lookup_row_us * rows_read as f64;
            self.count(|load| {
                load.statements += statements as u64;
                load.rows_read += rows_read as u64;
                load.busy_us += executing;
                load.cpu_us += executing;
            });
            clock.until(processors.serve(clock.now() + profile.round_trip_us, executing)).await;
        }
    }

    async fn update(&mut self, ids: &[OrderId], meets: impl Fn(Row) -> bool, change: Change) -> Vec<OrderId> {
        self.look_up(ids.len()).await;
        let changed = self.lock(ids, meets).await;
        let writes = usize::from(!changed.is_empty()) * (1 + usize::from(change.releases()));
        self.more_on_mysql(writes + if self.in_transaction { 0 } else { 2 }, changed.len()).await;
        if !changed.is_empty() {
            self.change(&changed, change).await;
        }
        changed
    }

    async fn change(&mut self, ids: &[OrderId], change: Change) {
        self.changes.extend(ids.iter().map(|&id| (id, change)));
        let updated = if change == Change::Release { 0 } else { ids.len() as u64 };
        let ledger_rows = |&id: &OrderId| 2 + u64::from(self.db.table.borrow().row(id).coupon());
        let appended: u64 = if change.releases() { ids.iter().map(ledger_rows).sum() } else { 0 };
        self.count(|load| load.rows_written += updated + appended);
        let profile = &self.db.profile;
        self.write(
            profile.write_us
                + profile.update_row_us * updated as f64
                + profile.ledger_row_us * appended as f64,
        )
        .await;
    }

    fn orders(&self, ids: &[OrderId]) -> Vec<Order> {
        let table = self.db.table.borrow();
        ids.iter().filter_map(|&id| table.order(id)).collect()
    }

    async fn search(&mut self, search: Search) -> Vec<Order> {
        self.begin_statement(0.0).await;
        // The page is as of the statement's start, however long it then takes.
        let (page, examined) = self.db.table.borrow_mut().search(search);
        if search.claim {
            self.lock(&page.iter().map(|order| order.id).collect::<Vec<_>>(), exists).await;
        }
        let profile = &self.db.profile;
        let mut left = profile.scan_row_us * examined as f64 + profile.lookup_row_us * page.len() as f64;
        self.count(|load| load.rows_read += examined);
        while left > 0.0 {
            let slice = left.min(TIME_SLICE_US);
            self.db.clock.until(self.db.processors.serve(self.db.clock.now(), slice)).await;
            self.count(|load| {
                load.busy_us += slice;
                load.cpu_us += slice;
            });
            left -= slice;
        }
        page
    }
}

/// The server finishes a statement that it has begun, and rolls back an open transaction.
impl Drop for Session {
    fn drop(&mut self) {
        if self.in_transaction {
            self.changes.clear();
            self.inserts.clear();
        }
        self.finish();
    }
}

struct Client {
    wire: Wire,
    session: Session,
}

impl Client {
    async fn ask<T>(&mut self, statement: impl AsyncFnOnce(&mut Session) -> T) -> Result<T> {
        self.wire.ask(statement(&mut self.session)).await
    }
}

#[async_trait(?Send)]
impl db::Connection for Client {
    async fn begin(&mut self) -> Result<()> {
        self.session.in_transaction = true;
        self.ask(async |session| session.begin_statement(0.0).await).await
    }

    async fn commit(&mut self) -> Result<()> {
        self.ask(async |session| {
            session.in_transaction = false;
            session.begin_statement(0.0).await;
            drop(if session.locks.is_empty() { session.finish() } else { session.write(0.0).await });
        })
        .await
    }

    async fn insert(&mut self, orders: &[NewOrder]) -> Result<Vec<OrderId>> {
        self.ask(async |session| {
            session.inserts.extend(orders);
            session.begin_statement(0.0).await;
            session.more_on_mysql(3, 0).await;
            let (profile, outbox_rows) =
                (&session.db.profile, session.db.table.borrow().outbox_rows(orders.len()));
            let rows = orders.len() as f64 + outbox_rows as f64 / 3.0;
            session.write(profile.write_us + profile.insert_row_us * rows).await
        })
        .await
    }

    async fn delete(&mut self, ids: &[OrderId]) -> Result<()> {
        self.ask(async |session| drop(session.update(ids, exists, Change::Delete).await)).await
    }

    async fn pay(&mut self, ids: &[OrderId], from: Status) -> Result<Vec<OrderId>> {
        self.ask(async |session| session.update(ids, |row| row.meets(Condition::Is(from)), Change::Pay).await)
            .await
    }

    async fn read(&mut self, ids: &[OrderId]) -> Result<Vec<Order>> {
        self.ask(async |session| {
            session.look_up(ids.len()).await;
            session.orders(ids)
        })
        .await
    }

    async fn read_for_update(&mut self, ids: &[OrderId]) -> Result<Vec<Order>> {
        self.ask(async |session| {
            session.look_up(ids.len()).await;
            let locked = session.lock(ids, exists).await;
            session.orders(&locked)
        })
        .await
    }

    async fn close(
        &mut self,
        ids: &[OrderId],
        condition: Condition,
        and_release: bool,
    ) -> Result<Vec<OrderId>> {
        self.ask(async |session| {
            session.update(ids, |row| row.meets(condition), Change::Close { and_release }).await
        })
        .await
    }

    async fn release(&mut self, ids: &[OrderId]) -> Result<()> {
        self.ask(async |session| {
            session.look_up(ids.len()).await;
            let mut stored: Vec<OrderId> = session.orders(ids).iter().map(|order| order.id).collect();
            stored.sort_unstable();
            stored.dedup();
            session.more_on_mysql(1, 0).await;
            session.change(&stored, Change::Release).await;
        })
        .await
    }

    async fn remind(&mut self, ids: &[OrderId], stage: u8, guarded: bool) -> Result<Vec<OrderId>> {
        let meets = |row: Row| if guarded { row.awaits(stage) } else { exists(row) };
        self.ask(async |session| session.update(ids, meets, Change::Remind(stage)).await).await
    }

    async fn search(&mut self, search: Search) -> Result<Vec<Order>> {
        self.ask(async |session| session.search(search).await).await
    }

    async fn outbox(&mut self, limit: u32) -> Result<Vec<(OrderId, Micros)>> {
        self.ask(async |session| {
            let rows: Vec<_> = session
                .db
                .table
                .borrow()
                .outbox
                .iter()
                .take(limit as usize)
                .map(|(&id, &at)| (id, at))
                .collect();
            session.look_up(rows.len()).await;
            rows
        })
        .await
    }

    async fn clear_outbox(&mut self, ids: &[OrderId]) -> Result<()> {
        self.ask(async |session| {
            session.look_up(ids.len()).await;
            let deleted = ids.iter().filter_map(|id| session.db.table.borrow_mut().outbox.remove(id)).count();
            session.count(|load| load.rows_written += deleted as u64);
            session
                .write(session.db.profile.write_us + session.db.profile.ledger_row_us * deleted as f64)
                .await;
        })
        .await
    }
}
