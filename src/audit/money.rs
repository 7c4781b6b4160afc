//! The gateway's ledger, which the audit believes over the shop's.

use bitflags::bitflags;
use rustc_hash::FxHashMap;

use crate::ports::OrderId;
use crate::time::Micros;

bitflags! {
    #[derive(Clone, Copy, Default)]
    pub struct Trade: u8 {
        const CHARGED = 1;
        /// It was charged by its deadline.
        const IN_TIME = 1 << 1;
        const REFUNDED = 1 << 2;
        const CALLBACKS_ENDED = 1 << 3;
    }
}

#[derive(Default)]
pub struct Money {
    trades: Vec<Trade>,
    /// When a callback first found its order closed.
    pub too_late: FxHashMap<OrderId, Micros>,
}

impl Money {
    pub fn mark(&mut self, id: OrderId, new: Trade) {
        self.trades.resize(self.trades.len().max(id as usize + 1), Trade::empty());
        self.trades[id as usize].insert(new);
    }

    pub fn trade(&self, id: OrderId) -> Trade {
        self.trades.get(id as usize).copied().unwrap_or_default()
    }
}
