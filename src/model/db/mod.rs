//! A database under READ COMMITTED: statements queue for processors, and writers for row locks.

mod session;
mod table;

use std::cell::RefCell;
use std::rc::Rc;

use super::executor::Executor;
use super::host::Wire;
use super::profile::DbProfile;
use super::station::Station;
use crate::ports::db::{self, Counters, Schema, StoredOrder};
use crate::ports::{Role, Signal};
use crate::random::Random;
use crate::scenario::{DbKind, Scenario, Schedule};
use crate::time::SECOND;
use table::Table;

pub struct Database {
    clock: Executor,
    profile: DbProfile,
    kind: DbKind,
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
}

impl Database {
    pub fn new(
        clock: &Executor,
        processors: Station,
        profile: &DbProfile,
        settings: &Scenario,
        schema: Schema,
        random: Random,
    ) -> Rc<Self> {
        let schedule = Schedule::of(settings);
        Rc::new(Self {
            clock: clock.clone(),
            profile: profile.clone(),
            processors,
            kind: settings.db.kind,
            table: RefCell::new(Table::new(
                schema,
                settings.orders_within(schedule.horizon - schedule.start) as usize,
            )),
            unlocked: Signal::default(),
            random: RefCell::new(random),
            closing_load: RefCell::default(),
        })
    }

    pub fn connect(self: &Rc<Self>, wire: Wire, role: Role) -> Box<dyn db::Connection> {
        session::open(self.clone(), wire, role)
    }

    pub fn counters(&self) -> Counters {
        let load = self.closing_load.borrow();
        let seconds = |micros: f64| Some(micros / SECOND as f64);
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
