//! Independent random streams from one seed.

use rand::{Rng, SeedableRng};
pub use rand_xoshiro::SplitMix64 as Random;

/// What a stream is drawn for. Drawing more from one never shifts another.
#[derive(Clone, Copy)]
pub enum Purpose {
    Arrivals = 1,
    Order,
    Database,
    Broker,
    Repeats,
    Poison,
    Gateway,
    Hunt,
}

/// A family of streams, one for each number.
#[derive(Clone, Copy)]
pub struct Streams(u64);

impl Streams {
    pub fn new(seed: u64, purpose: Purpose) -> Self {
        Self(seed).branch(purpose as u64)
    }

    pub fn branch(self, number: u64) -> Self {
        Self(scramble(scramble(self.0) ^ number))
    }

    pub fn stream(self, number: u64) -> Random {
        Random::seed_from_u64(scramble(self.0 ^ number))
    }
}

pub fn scramble(value: u64) -> u64 {
    Random::seed_from_u64(value).next_u64()
}
