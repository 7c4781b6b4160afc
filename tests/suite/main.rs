//! Tests of the whole product. `SIMULATE_TESTS=live` adds those on real servers, and `full` the
//! long ones; `scripts/test` sets it. A test that cannot run is shown as ignored.

mod bad_input;
mod baseline;
mod behaviour;
mod brokers;
mod claims;
mod command;
mod conformance;
mod faults;
mod fidelity;
mod fit;
mod fuzz;
mod generated;
mod http;
mod hunt;
mod kubernetes;
mod live;
mod manual;
mod mishaps;
mod model;
mod other_shop;
mod reports;
mod shards;
mod stored;
mod terminal;
mod tls;

use std::env;

use libtest_mimic::{Arguments, Trial};
use ordersim::scenario::Product;

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Server(Product),
    Plugin,
    Program(&'static str),
    /// It takes more than a few seconds.
    Time,
    /// The right to make a mount namespace.
    Mounts,
    /// It would act on the user's own Docker, cluster or installed programs, or needs an idle machine.
    ByHand,
}

pub const DB: Need = Need::Server(Product::Postgres);
pub const MYSQL: Need = Need::Server(Product::Mysql);
pub const ROCKETMQ: Need = Need::Server(Product::Rocketmq);
pub const REDIS: Need = Need::Server(Product::Redis);
pub const RABBITMQ: Need = Need::Server(Product::Rabbitmq);

impl Need {
    fn is_met(self) -> bool {
        let level = env::var("SIMULATE_TESTS").unwrap_or_default();
        match self {
            Self::Server(server) => !level.is_empty() && ordersim::servers::find(server).is_ok(),
            Self::Plugin => env::var_os("SIMULATE_RABBITMQ_PLUGIN").is_some(),
            Self::Program(name) => which::which(name).is_ok(),
            Self::Time => level == "full",
            Self::Mounts => std::process::Command::new("unshare")
                .args(["--map-root-user", "--mount", "true"])
                .output()
                .is_ok_and(|output| output.status.success()),
            Self::ByHand => false,
        }
    }
}

pub fn trial(name: impl Into<String>, needs: &[Need], test: impl FnOnce() + Send + 'static) -> Trial {
    let run = move || {
        test();
        Ok(())
    };
    Trial::test(name, run).with_ignored_flag(!needs.iter().all(|need| need.is_met()))
}

/// Lists functions as tests, each with what it needs.
#[macro_export]
macro_rules! trials {
    ($($test:ident $(: [$($need:expr),+])?),+ $(,)?) => {
        vec![$($crate::trial(
            format!("{}::{}", module_path!().trim_start_matches("suite::"), stringify!($test)),
            &[$($($need),+)?],
            $test,
        )),+]
    };
}

fn main() {
    let mut arguments = Arguments::from_args();
    // Live runs measure time, so they must not share the processors.
    if env::var_os("SIMULATE_TESTS").is_some() {
        arguments.test_threads.get_or_insert(1);
    }
    let all = [
        bad_input::all(),
        model::all(),
        reports::all(),
        baseline::all(),
        behaviour::all(),
        brokers::all(),
        claims::all(),
        tls::all(),
        fidelity::all(),
        fit::all(),
        http::all(),
        faults::all(),
        hunt::all(),
        conformance::all(),
        live::all(),
        shards::all(),
        mishaps::all(),
        stored::all(),
        terminal::all(),
        manual::all(),
        fuzz::all(),
        generated::all(),
        kubernetes::all(),
    ];
    libtest_mimic::run(&arguments, all.into_iter().flatten().collect()).exit();
}
