//! Compares ways of closing unpaid orders, on real servers or on a virtual-time model.
//!
//! The supported interface is the `simulate` command; this library may change in any release.
//! `docs/architecture.md` shows how the modules fit together.

mod alarms;
pub mod audit;
mod calendar;
pub mod cli;
pub mod evidence;
pub mod gate;
pub mod gateway;
pub mod http;
pub mod live;
pub mod model;
pub mod names;
pub mod ports;
pub mod random;
pub mod report;
pub mod result;
pub mod run;
pub mod scenario;
pub mod servers;
pub mod shop;
pub mod strategy;
pub mod study;
pub mod time;
pub mod timestamps;
pub mod workload;

#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
