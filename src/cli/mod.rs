//! The `simulate` command line, one file for each command.

mod calibrate;
mod capacity;
mod compare;
mod explain;
mod file_output;
mod fit;
mod gate_flags;
mod help;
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

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;

use crate::gate::Exit;

/// Compares ways of closing unpaid orders: lateness, database load and mistakes
#[derive(Parser)]
#[command(name = "simulate", version, args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print help for every flag
    #[arg(long)]
    help_all: bool,
    #[command(flatten)]
    compare: compare::Arguments,
}

#[derive(Subcommand)]
enum Command {
    /// List the strategies and built-in scenarios
    List,
    /// Redraw, compare, merge or judge again the runs that you saved
    Report(report::Arguments),
    /// Tell one order's life, step by step
    Explain(explain::Arguments),
    /// Search timings and faults for a violation, and shrink it
    Hunt(hunt::Arguments),
    /// Find the highest rate at which each strategy still passes
    Capacity(capacity::Arguments),
    /// Make a scenario from an export of your own orders
    Fit(fit::Arguments),
    /// Measure the servers at hand into a profile for the model
    Calibrate(calibrate::Arguments),
    /// Run a scenario on both engines and show the model's error
    Validate(validate::Arguments),
    /// Say which servers are at hand, or clean up after a dead run
    Servers(servers::Arguments),
    /// Print the JSON Schema of scenario files
    Schema,
    /// Print a completion script for a shell
    Completions { shell: Shell },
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
    let cli = Cli::from_arg_matches(&help::in_brief().get_matches()).unwrap_or_else(|error| error.exit());
    let ending = match cli.command {
        None if cli.help_all => show(&help::in_full().render_help().to_string()),
        None => compare::run(&cli.compare),
        Some(Command::List) => list::run(),
        Some(Command::Report(arguments)) => report::run(&arguments),
        Some(Command::Explain(arguments)) => explain::run(&arguments),
        Some(Command::Hunt(arguments)) => hunt::run(&arguments),
        Some(Command::Capacity(arguments)) => capacity::run(&arguments),
        Some(Command::Fit(arguments)) => fit::run(&arguments),
        Some(Command::Calibrate(arguments)) => calibrate::run(&arguments),
        Some(Command::Validate(arguments)) => validate::run(&arguments),
        Some(Command::Servers(arguments)) => servers::run(&arguments),
        Some(Command::Schema) => {
            show(&format!("{:#}", crate::scenario::schema(&crate::run::strategy_names())))
        }
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "simulate", &mut script);
            show(&String::from_utf8_lossy(&script))
        }
    };
    let exit = ending.unwrap_or_else(|Failure { exit, error }| {
        note(&format!("error: {error:#}"));
        exit
    });
    ExitCode::from(exit as u8)
}

fn show(text: &str) -> Ending {
    print(text)?;
    Ok(Exit::Passed)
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
