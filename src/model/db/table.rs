//! The orders table and its ledger, packed into eight bytes an order.

use std::collections::BTreeMap;

use bitfield_struct::bitfield;

use crate::ports::OrderId;
use crate::ports::db::{Condition, NewOrder, Order, Schema, Search, Status, StoredOrder};
use crate::time::Micros;

/// A leaf of the deadline index spans about 65 ms.
const LEAF_BITS: u32 = 16;

#[bitfield(u64)]
pub struct Row {
    /// The deadline until the order is first closed, then the time of that.
    #[bits(47)]
    time: i64,
    exists: bool,
    #[bits(2, default = Status::Unpaid)]
    pub status: Status,
    was_paid: bool,
    was_closed: bool,
    pub coupon: bool,
    /// How often stock, coupon and notice were applied, up to three.
    #[bits(2)]
    releases: u8,
    pub locked: bool,
    #[bits(2)]
    version: u8,
    #[bits(3)]
    stage: u8,
    stray_reminder: bool,
    #[bits(2)]
    __: u8,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Pay,
    Close { and_release: bool },
    Release,
    Remind(u8),
    Delete,
}

impl Change {
    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::Close { and_release: true })
    }
}

impl Row {
    pub fn meets(self, condition: Condition) -> bool {
        self.exists()
            && match condition {
                Condition::Always => true,
                Condition::Is(status) => self.status() == status,
                Condition::Version(version) => self.version() == version,
            }
    }

    pub fn apply(&mut self, change: Change, now: Micros) {
        let updated = self.with_version((self.version() + 1).min(3));
        *self = match change {
            Change::Pay => updated.with_status(Status::Paid).with_was_paid(true),
            Change::Close { .. } if self.was_closed() => updated.with_status(Status::Closed),
            Change::Close { .. } => updated.with_status(Status::Closed).with_was_closed(true).with_time(now),
            Change::Release => *self,
            Change::Remind(stage) => self
                .with_stage(self.stage().max(stage + 1))
                .with_stray_reminder(self.stray_reminder() || !self.awaits(stage)),
            Change::Delete => Self::new(),
        };
        if change.releases() {
            self.set_releases((self.releases() + 1).min(3));
        }
    }

    pub fn awaits(self, stage: u8) -> bool {
        self.is_open() && self.stage() == stage
    }

    fn is_found_by(self, search: Search) -> bool {
        !(search.claim && self.locked()) && search.stage.is_none_or(|stage| self.stage() == stage)
    }

    fn is_open(self) -> bool {
        self.meets(Condition::Is(Status::Unpaid))
    }

    fn order(self, id: OrderId) -> Order {
        Order {
            id,
            status: self.status(),
            deadline: self.time(),
            version: self.version(),
            stage: self.stage(),
        }
    }
}

pub struct Table {
    schema: Schema,
    rows: Vec<Row>,
    /// Finished orders are swept from a leaf when a search next visits it.
    index: BTreeMap<i64, Vec<OrderId>>,
    /// Every order before this one is finished.
    first_open: usize,
    pub outbox: BTreeMap<OrderId, Micros>,
}

impl Table {
    pub fn new(schema: Schema, most_orders: usize) -> Self {
        // Growing would copy the table. Room that is never used takes no memory.
        let mut rows = Vec::new();
        rows.try_reserve_exact(most_orders).ok();
        Self { schema, rows, index: BTreeMap::new(), first_open: 0, outbox: BTreeMap::new() }
    }

    pub fn row(&self, id: OrderId) -> Row {
        self.rows.get(id as usize).copied().unwrap_or_default()
    }

    pub fn row_mut(&mut self, id: OrderId) -> &mut Row {
        &mut self.rows[id as usize]
    }

    pub fn order(&self, id: OrderId) -> Option<Order> {
        let row = self.row(id);
        row.exists().then(|| row.order(id))
    }

    /// How many rows an insert of these writes beside each order and its stock move.
    pub fn outbox_rows(&self, orders: usize) -> usize {
        if self.schema.outbox { orders } else { 0 }
    }

    /// Returns the orders refused by the unique key.
    pub fn insert(&mut self, orders: &[NewOrder]) -> Vec<OrderId> {
        let mut refused = Vec::new();
        let needed = orders.iter().map(|order| order.id as usize + 1).max().unwrap_or(0);
        self.rows.resize(needed.max(self.rows.len()), Row::new());
        let leaf = |order: &NewOrder| order.deadline >> LEAF_BITS;
        for run in orders.chunk_by(|a, b| leaf(a) == leaf(b)) {
            let mut entries =
                self.schema.deadline_index.then(|| self.index.entry(leaf(&run[0])).or_default());
            for order in run {
                if order.request != order.id && self.rows[order.request as usize].exists() {
                    refused.push(order.id);
                    continue;
                }
                let row = &mut self.rows[order.id as usize];
                if !row.exists() {
                    if self.schema.outbox {
                        self.outbox.insert(order.id, order.deadline);
                    }
                    *row = Row::new().with_exists(true).with_time(order.deadline).with_coupon(order.coupon);
                    self.first_open = self.first_open.min(order.id as usize);
                    entries.iter_mut().for_each(|entries| entries.push(order.id));
                }
            }
        }
        refused
    }

    pub fn is_indexed(&self) -> bool {
        self.schema.deadline_index
    }

    /// The page, and how many rows were examined to find it.
    pub fn search(&mut self, search: Search) -> (Vec<Order>, u64) {
        let with_skipped = Search { limit: search.limit.saturating_add(search.offset), ..search };
        let (mut page, examined) =
            if self.is_indexed() { self.search_index(with_skipped) } else { self.search_by_id(with_skipped) };
        page.drain(..page.len().min(search.offset as usize));
        (page, examined)
    }

    fn search_index(&mut self, search: Search) -> (Vec<Order>, u64) {
        let key = |order: &Order| (order.deadline, order.id);
        let after = search.after.map_or((Micros::MIN, 0), |order| key(&order));
        let (mut page, mut emptied, mut passed_over) = (Vec::new(), Vec::new(), 0);
        for (&leaf, ids) in
            self.index.range_mut(after.0.min(search.due_by) >> LEAF_BITS..=search.due_by >> LEAF_BITS)
        {
            ids.retain(|&id| self.rows[id as usize].is_open());
            if ids.is_empty() {
                emptied.push(leaf);
            }
            let rows = ids.iter().map(|&id| (self.rows[id as usize], id));
            for (row, id) in rows.filter(|&(row, id)| (row.time(), id) > after && row.time() <= search.due_by)
            {
                if row.is_found_by(search) {
                    page.push(row.order(id));
                } else {
                    passed_over += 1;
                }
            }
            if page.len() >= search.limit as usize {
                break;
            }
        }
        for leaf in emptied {
            self.index.remove(&leaf);
        }
        page.sort_by_key(key);
        page.truncate(search.limit as usize);
        let examined = page.len() as u64 + passed_over;
        (page, examined)
    }

    /// Walks the primary key, which starts with the history rows.
    fn search_by_id(&mut self, search: Search) -> (Vec<Order>, u64) {
        self.first_open += self.rows[self.first_open..].iter().take_while(|row| !row.is_open()).count();
        let from = search.after.map_or(0, |order| order.id as usize + 1);
        let first_candidate = from.max(self.first_open);
        let candidates = self.rows[first_candidate..].iter().zip(first_candidate as OrderId..);
        let due = candidates
            .filter(|(row, _)| row.time() <= search.due_by && row.is_open() && row.is_found_by(search));
        let page: Vec<Order> = due.map(|(row, id)| row.order(id)).take(search.limit as usize).collect();
        let to = match page.last() {
            Some(last) if page.len() == search.limit as usize => last.id as usize + 1,
            _ => self.rows.len(),
        };
        let history = if search.after.is_none() { self.schema.history } else { 0 };
        (page, u64::from(history) + (to - from) as u64)
    }

    pub fn stored_orders(&self) -> impl Iterator<Item = StoredOrder> {
        self.rows.iter().zip(0..).filter(|(row, _)| row.exists()).map(|(row, id)| StoredOrder {
            id,
            status: row.status(),
            was_paid: row.was_paid(),
            closed_at: row.was_closed().then(|| row.time()),
            stock_returns: row.releases(),
            coupon_returns: if row.coupon() { row.releases() } else { 0 },
            notices: row.releases(),
            reminders: row.stage(),
            stray_reminder: row.stray_reminder(),
        })
    }
}
