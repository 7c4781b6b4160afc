//! The facts and terms of every order, in pages that shrink as their orders are settled.

use std::collections::BTreeMap;

use super::facts::{Facts, Packed};
use crate::ports::OrderId;
use crate::time::Micros;

const PAGE: usize = 4096;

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

/// What the audit still needs of the oldest order.
pub enum Need {
    Nothing,
    /// Its terms, for so long that the orders after it should not wait.
    TermsApart,
    Everything,
}

struct Page {
    /// Empty while they are packed.
    facts: Vec<Facts>,
    packed: Option<Box<Packed>>,
    /// Empty once every order in the page is settled.
    terms: TermsColumn,
}

/// Each as its distance from the first. At a high rate and one timeout, no distance has a high half.
#[derive(Default)]
struct TermsColumn {
    first: i64,
    low: Vec<u32>,
    high: Vec<i32>,
}

impl TermsColumn {
    fn push(&mut self, terms: Terms) {
        let distance = terms.0 - self.first;
        if distance >> 32 != 0 {
            self.high.resize(self.low.len(), 0);
            self.high.push((distance >> 32) as i32);
        }
        self.low.push(distance as u32);
    }

    fn get(&self, index: usize) -> Option<Terms> {
        let high = self.high.get(index).map_or(0, |&high| i64::from(high) << 32);
        Some(Terms(self.first + high + i64::from(*self.low.get(index)?)))
    }
}

#[derive(Default)]
pub struct Book {
    pages: Vec<Page>,
    len: usize,
    first_unsettled: usize,
    stragglers: BTreeMap<OrderId, Terms>,
}

fn place(id: OrderId) -> (usize, usize) {
    (id as usize / PAGE, id as usize % PAGE)
}

impl Book {
    pub fn len(&self) -> OrderId {
        self.len as OrderId
    }

    pub fn add(&mut self, facts: Facts, terms: Terms) {
        if self.len.is_multiple_of(PAGE) {
            self.pages.push(Page {
                facts: Vec::with_capacity(PAGE),
                packed: None,
                terms: TermsColumn { first: terms.0, low: Vec::with_capacity(PAGE), high: Vec::new() },
            });
        }
        let page = &mut self.pages[self.len / PAGE];
        page.facts.push(facts);
        page.terms.push(terms);
        self.len += 1;
    }

    /// Empty, for an order that has not begun.
    #[inline]
    pub fn facts(&self, id: OrderId) -> Facts {
        let (page, index) = place(id);
        let known = self.pages.get(page).and_then(|page| {
            page.facts.get(index).copied().or_else(|| Some(page.packed.as_ref()?.get(index)))
        });
        known.unwrap_or_default()
    }

    /// Returns the facts as they were.
    #[inline]
    pub fn change(&mut self, id: OrderId, change: impl FnOnce(Facts) -> Facts) -> Facts {
        let (page, index) = place(id);
        if let Some(facts) = self.pages[page].facts.get_mut(index) {
            return std::mem::replace(facts, change(*facts));
        }
        let before = self.facts(id);
        self.pages[page].set_packed(index, change(before));
        before
    }

    /// Returns the facts as they were.
    #[inline]
    pub fn mark(&mut self, id: OrderId, new: Facts) -> Facts {
        self.change(id, |facts| facts | new)
    }

    pub fn unmark_all(&mut self, gone: Facts) {
        for page in &mut self.pages {
            let packed = page.packed.iter_mut().flat_map(|packed| packed.kinds_mut());
            page.facts.iter_mut().chain(packed).for_each(|facts| facts.remove(gone));
        }
    }

    #[inline]
    pub fn terms(&self, id: OrderId) -> Option<Terms> {
        let (page, index) = place(id);
        match id as usize >= self.first_unsettled {
            true => self.pages.get(page)?.terms.get(index),
            false => self.stragglers.get(&id).copied(),
        }
    }

    /// The orders from `from` on that may not be settled.
    pub fn unsettled(&self, from: OrderId) -> impl Iterator<Item = (OrderId, Facts, Terms)> {
        let recent = from.max(self.first_unsettled as OrderId)..self.len();
        let ids = self.stragglers.range(from..).map(|(&id, _)| id).chain(recent);
        ids.filter_map(|id| Some((id, self.facts(id), self.terms(id)?)))
    }

    /// Goes from the oldest order until one is needed whole.
    pub fn forget(&mut self, mut need: impl FnMut(OrderId, Facts, Terms) -> Need) {
        while self.first_unsettled < self.len {
            let id = self.first_unsettled as OrderId;
            let (page, index) = place(id);
            let page = &mut self.pages[page];
            let terms = page.terms.get(index).expect("an unsettled order has its terms");
            match need(id, page.facts[index], terms) {
                Need::Nothing => {}
                Need::TermsApart => _ = self.stragglers.insert(id, terms),
                Need::Everything => return,
            }
            self.first_unsettled += 1;
            if index == PAGE - 1 {
                page.settle();
            }
        }
    }
}

impl Page {
    fn settle(&mut self) {
        self.terms = TermsColumn::default();
        self.packed = Packed::new(&self.facts).map(Box::new);
        if self.packed.is_some() {
            self.facts = Vec::new();
        }
    }

    fn set_packed(&mut self, index: usize, facts: Facts) {
        let packed = self.packed.as_mut().expect("evidence is of orders that have begun");
        if packed.set(index, facts).is_none() {
            (self.facts, self.packed) = (packed.unpack(), None);
            self.facts[index] = facts;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const ORDERS: u32 = 2 * PAGE as u32 + 10;

    proptest! {
        #![proptest_config(crate::seeded_cases(40))]
        #[test]
        fn settling_loses_no_fact_and_no_stragglers_terms(
            kinds in 1..20u32,
            needed in 0..ORDERS,
            later in prop::collection::vec((0..ORDERS, any::<u16>()), 0..30),
        ) {
            let mut plain: Vec<Facts> = (0..ORDERS).map(|id| Facts::from_bits_retain((id * 7 % kinds) as u16)).collect();
            let deadline = |id: u32| i64::from(id) - 5 + i64::from(id % kinds == 3) * (i64::from(id) - 3000) * 1_000_000;
            let mut book = Book::default();
            plain.iter().zip(0..).for_each(|(&facts, id)| book.add(facts, Terms::new(deadline(id), 3)));
            book.forget(|id, _, _| match id {
                _ if id == needed => Need::Everything,
                _ if id % 1000 == 1 => Need::TermsApart,
                _ => Need::Nothing,
            });
            let packed = book.pages.iter().filter(|page| page.facts.is_empty()).count();
            prop_assert_eq!(packed, if kinds <= 16 { needed as usize / PAGE } else { 0 });
            for (id, bits) in later {
                prop_assert_eq!(book.mark(id, Facts::from_bits_retain(bits)), plain[id as usize]);
                plain[id as usize] |= Facts::from_bits_retain(bits);
            }
            book.unmark_all(Facts::FAILED);
            plain.iter_mut().for_each(|facts| facts.remove(Facts::FAILED));
            prop_assert_eq!((0..ORDERS).map(|id| book.facts(id)).collect::<Vec<_>>(), plain);
            let kept: Vec<_> = book.unsettled(2).map(|(id, _, terms)| (id, terms.deadline(), terms.timeout_index())).collect();
            let expected = (2..ORDERS).filter(|id| id % 1000 == 1 || *id >= needed);
            prop_assert_eq!(kept, expected.map(|id| (id, deadline(id), 3)).collect::<Vec<_>>());
        }
    }
}
