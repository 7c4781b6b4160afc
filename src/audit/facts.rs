//! What is known of an order, in two bytes, or in four bits once it is settled.

use bitflags::bitflags;

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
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
    /// Another shard's order. Like a repeat that was refused, it counts for nothing.
    pub const ELSEWHERE: Self = Self::REPEAT.union(Self::FAILED);

    pub fn is_open(self) -> bool {
        let never_stored = self.contains(Self::FAILED) && !self.contains(Self::INSERT_SENT);
        !never_stored && !self.intersects(Self::PAID | Self::CLOSED)
    }

    /// A paid order's timer can still do harm, so it must have been handled too.
    pub fn is_finished(self) -> bool {
        !self.is_open() && (self.contains(Self::HANDLED) || !self.contains(Self::ARMED))
    }
}

/// The facts of an even number of orders, of at most sixteen kinds.
pub struct Packed {
    kinds: Vec<Facts>,
    pairs: Vec<u8>,
}

impl Packed {
    pub fn new(facts: &[Facts]) -> Option<Self> {
        let mut packed = Self { kinds: Vec::new(), pairs: vec![0; facts.len() / 2] };
        facts.iter().enumerate().try_for_each(|(index, &facts)| packed.set(index, facts))?;
        Some(packed)
    }

    pub fn get(&self, index: usize) -> Facts {
        self.kinds[usize::from(self.pairs[index / 2] >> (index % 2 * 4) & 0xf)]
    }

    /// `None` if these would be a seventeenth kind.
    pub fn set(&mut self, index: usize, facts: Facts) -> Option<()> {
        let kind = self.kinds.iter().position(|&kind| kind == facts).or_else(|| {
            (self.kinds.len() < 16).then(|| {
                self.kinds.push(facts);
                self.kinds.len() - 1
            })
        })?;
        let (pair, shift) = (&mut self.pairs[index / 2], index % 2 * 4);
        *pair = *pair & !(0xf << shift) | (kind as u8) << shift;
        Some(())
    }

    pub fn unpack(&self) -> Vec<Facts> {
        (0..2 * self.pairs.len()).map(|index| self.get(index)).collect()
    }

    pub fn kinds_mut(&mut self) -> &mut [Facts] {
        &mut self.kinds
    }
}
