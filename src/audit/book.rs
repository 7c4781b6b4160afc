//! What is known of each order. A settled order keeps only its flags.

use std::collections::VecDeque;

use bitflags::bitflags;

use crate::ports::OrderId;
use crate::time::Micros;

bitflags! {
    #[derive(Clone, Copy, Debug, Default)]
    pub struct Facts: u16 {
        const INSERT_SENT = 1;
        const CHECKED_OUT = 1 << 1;
        const FAILED = 1 << 2;
        const ARMED = 1 << 3;
        const FIRED = 1 << 4;
        const HANDLED = 1 << 5;
        const PAID = 1 << 6;
        const PAID_LATE = 1 << 7;
        const REFUSED = 1 << 8;
        const CLOSED = 1 << 9;
        /// Its close is in the latency histograms.
        const TIMED = 1 << 10;
        const EARLY = 1 << 11;
        /// It was still open when its drain ran out.
        const OVERSTAYED = 1 << 12;
        const AIMED = 1 << 13;
        const COUPON = 1 << 14;
        const REPEAT = 1 << 15;
    }
}

impl Facts {
    pub fn is_open(self) -> bool {
        let never_stored = self.contains(Self::FAILED) && !self.contains(Self::INSERT_SENT);
        !never_stored && !self.intersects(Self::PAID | Self::CLOSED)
    }

    /// A paid order's timer can still do harm, so it must have been handled too.
    pub fn is_finished(self) -> bool {
        !self.is_open() && (self.contains(Self::HANDLED) || !self.contains(Self::ARMED))
    }
}

/// An order's deadline, and the position of its timeout among the scenario's.
#[derive(Clone, Copy)]
pub struct Terms(i64);

impl Terms {
    pub fn new(deadline: Micros, timeout_index: usize) -> Self {
        Self(deadline << 8 | timeout_index as i64)
    }

    pub fn deadline(self) -> Micros {
        self.0 >> 8
    }

    pub fn timeout_index(self) -> usize {
        (self.0 & 0xff) as usize
    }
}

#[derive(Default)]
pub struct Book {
    pub facts: Vec<Facts>,
    /// Of the newest orders, back to the oldest that is not settled.
    terms: VecDeque<Terms>,
}

impl Book {
    pub fn add(&mut self, facts: Facts, terms: Terms) {
        self.facts.push(facts);
        self.terms.push_back(terms);
    }

    fn first_unsettled(&self) -> usize {
        self.facts.len() - self.terms.len()
    }

    pub fn terms(&self, id: OrderId) -> Option<Terms> {
        self.terms.get((id as usize).checked_sub(self.first_unsettled())?).copied()
    }

    /// The orders from `from` on that may not be settled.
    pub fn unsettled(&self, from: OrderId) -> impl Iterator<Item = (OrderId, Facts, Terms)> {
        let first = self.first_unsettled();
        let from = (from as usize).clamp(first, self.facts.len());
        let known = self.facts[from..].iter().zip(self.terms.range(from - first..));
        known.zip(from as OrderId..).map(|((&facts, &terms), id)| (id, facts, terms))
    }

    pub fn forget_while(&mut self, mut settled: impl FnMut(OrderId, Facts, Terms) -> bool) {
        let count = self.unsettled(0).take_while(|&(id, facts, terms)| settled(id, facts, terms)).count();
        self.terms.drain(..count);
    }
}
