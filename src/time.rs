//! Time as whole microseconds. Instants count from a run's time zero, so warm-up is negative.

pub type Micros = i64;

pub const MS: Micros = 1_000;
pub const SECOND: Micros = 1_000 * MS;
pub const MINUTE: Micros = 60 * SECOND;
pub const HOUR: Micros = 60 * MINUTE;
pub const DAY: Micros = 24 * HOUR;

pub fn to_ms(time: Micros) -> f64 {
    time as f64 / MS as f64
}

pub fn to_seconds(time: Micros) -> f64 {
    time as f64 / SECOND as f64
}

/// The first multiple of `step` at or after `time`.
pub fn round_up(time: Micros, step: Micros) -> Micros {
    time + (-time).rem_euclid(step)
}
