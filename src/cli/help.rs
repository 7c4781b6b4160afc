//! A first help that fits a screen. `--help-all` has every flag.

use clap::{Command, CommandFactory};

use super::Cli;

const EXAMPLES: &str = "\
Examples:
  simulate                                     every strategy, on the model
  simulate --strategy dlx --qps 10000 --live   one strategy, on real servers
  simulate --set close.guard=check-then-act --threshold 'latency_ms.p99 < 1s'";

const EXITS: &str = "\
Exit codes: 0 passed, 1 could not run, 2 bad input, 3 violation,
4 inconclusive, 99 a limit was missed, 130 interrupted";

const COMMON: [&str; 9] =
    ["strategy", "scenario", "qps", "timeout", "set", "threshold", "live", "out", "json"];

pub fn in_full() -> Command {
    Cli::command().after_help(format!("{EXAMPLES}\n\n{EXITS}"))
}

pub fn in_brief() -> Command {
    let full = Cli::command();
    let is_common = |flag: &clap::Arg| COMMON.contains(&flag.get_id().as_str());
    let others = full.get_arguments().filter(|flag| !is_common(flag) && flag.get_id() != "help_all");
    let others: Vec<String> = others.filter_map(|flag| Some(format!("--{}", flag.get_long()?))).collect();
    let mut brief = full
        .clone()
        .mut_args(|flag| flag.clone().help_heading(None).hide(!is_common(&flag)))
        .disable_help_flag(true)
        .disable_version_flag(true)
        .max_term_width(80)
        .help_template(format!("{{about}}\n\nUsage: simulate [OPTIONS], or simulate COMMAND [OPTIONS]\n\n{EXAMPLES}\n\n{{all-args}}{{after-help}}"))
        .after_help(format!("More, in --help-all: {}\n\n{EXITS}", others.join(" ")));
    full.override_help(brief.render_help())
}
