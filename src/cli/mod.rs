//! The `simulate` command line, one file for each command.

mod calibrate;
mod capacity;
mod compare;
mod explain;
mod file_output;
mod fit;
mod gate_flags;
mod http_flags;
mod hunt;
mod list;
mod metrics;
mod output_flags;
mod progress;
mod report;
mod scenario_flags;
mod server_flags;
mod servers;
mod shard_flags;
mod validate;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::gate::Exit;

const EXAMPLES: &str = "\
Examples:
  simulate                                     every strategy, on the model
  simulate --strategy dlx --qps 10000 --live   one strategy, on real servers
  simulate --set close.guard=check-then-act --threshold 'latency_ms.p99 < 1s'

Exit codes: 0 passed, 1 could not run, 2 bad input, 3 violation, 4 inconclusive,
99 a limit was missed, 130 interrupted";

/// Compares ways of closing unpaid orders: lateness, database load and wrongly cancelled orders
#[derive(Parser)]
#[command(name = "simulate", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    compare: compare::Arguments,
}

#[derive(Subcommand)]
enum Command {
    /// List the strategies and built-in scenarios
    List,
    /// Redraw saved runs, set them side by side, or judge them again
    Report(report::Arguments),
    /// Tell one order's life, step by step
    Explain(explain::Arguments),
    /// Search timings and faults on the model for a violation, and shrink it
    Hunt(hunt::Arguments),
    /// Find the highest rate at which each strategy still passes
    Capacity(capacity::Arguments),
    /// Make a scenario from an export of your own orders
    Fit(fit::Arguments),
    /// Measure the servers at hand into a profile for the model
    Calibrate(calibrate::Arguments),
    /// Run a scenario on both engines and show the model's error
    Validate(validate::Arguments),
    /// Say which servers are installed or reachable, and how to get the rest
    Servers(server_flags::ServerFlags),
}

/// Why a command stopped without a verdict.
struct Failure {
    exit: Exit,
    error: anyhow::Error,
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self { exit: Exit::CouldNotRun, error }
    }
}

fn bad_input(error: anyhow::Error) -> Failure {
    Failure { exit: Exit::BadInput, error }
}

type Ending = Result<Exit, Failure>;

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let ending = match cli.command {
        None => compare::run(&cli.compare),
        Some(Command::List) => list::run(),
        Some(Command::Report(arguments)) => report::run(&arguments),
        Some(Command::Explain(arguments)) => explain::run(&arguments),
        Some(Command::Hunt(arguments)) => hunt::run(&arguments),
        Some(Command::Capacity(arguments)) => capacity::run(&arguments),
        Some(Command::Fit(arguments)) => fit::run(&arguments),
        Some(Command::Calibrate(arguments)) => calibrate::run(&arguments),
        Some(Command::Validate(arguments)) => validate::run(&arguments),
        Some(Command::Servers(flags)) => servers::run(&flags),
    };
    let exit = ending.unwrap_or_else(|Failure { exit, error }| {
        note(&format!("error: {error:#}"));
        exit
    });
    ExitCode::from(exit as u8)
}

/// A reader that has gone, such as `head`, does not change the verdict.
fn print(text: &str) -> anyhow::Result<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write to standard output"))
        }
        _ => Ok(()),
    }
}

fn note(text: &str) {
    writeln!(std::io::stderr(), "{text}").ok();
}
