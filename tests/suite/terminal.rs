//! Help, completions, and where the output goes.

use std::fs::File;
use std::io::Read;

use libtest_mimic::Trial;
use nix::pty::{Winsize, openpty};

use crate::command::{Finished, Workspace};
use crate::trials;

pub fn all() -> Vec<Trial> {
    trials![
        help_fits_a_screen_and_names_every_flag,
        completions_load_in_bash: [crate::Need::Program("bash")],
        a_narrow_terminal_gets_every_figure_whole,
        colour_is_only_for_a_terminal_that_wants_it,
        a_closed_pipe_keeps_the_verdict,
    ]
}

const RUN: &str = "--scenario quick --qps 50 --strategy scan,rocketmq-levels";

fn in_terminal(columns: u16, variables: &[(&str, &str)]) -> String {
    let terminal =
        openpty(&Winsize { ws_row: 40, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
    let workspace = Workspace::new();
    let mut command = workspace.command(RUN);
    command
        .env_remove("NO_COLOR")
        .env_remove("CLICOLOR")
        .env("TERM", "xterm")
        .envs(variables.iter().copied());
    let child = command.stdout(terminal.slave).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // A terminal whose other end has closed gives an error, not an end of file.
    File::from(terminal.master).read_to_end(&mut shown).ok();
    crate::live::finish(child).exits(0);
    String::from_utf8(shown).unwrap()
}

fn help_fits_a_screen_and_names_every_flag() {
    let workspace = Workspace::new();
    let help = workspace.run("--help").exits(0).says("Examples:").stdout;
    assert!(help.lines().count() <= 40 && help.lines().all(|line| line.len() <= 80), "{help}");
    let full = workspace.run("--help-all").exits(0).says("RFC 3339").stdout;
    let flags =
        full.lines().filter_map(|line| line.trim().split(' ').next().filter(|word| word.starts_with("--")));
    assert_eq!(flags.filter(|flag| !help.contains(flag)).collect::<Vec<_>>(), [""; 0]);
    workspace.run("capacity --help").exits(0).says("--db-url");
}

fn completions_load_in_bash() {
    let script = "eval \"$(simulate completions bash)\"; COMP_WORDS=(simulate --sha); COMP_CWORD=1; _simulate simulate --sha simulate; echo \"${COMPREPLY[@]}\"";
    let finished = Finished::from(Workspace::new().program("bash").args(["-c", script]).output().unwrap());
    assert_eq!(finished.stdout, "--shard\n");
}

fn a_narrow_terminal_gets_every_figure_whole() {
    let table = |text: &str| -> Vec<String> {
        let rows = text.lines().filter(|line| line.starts_with("rocketmq-levels "));
        rows.flat_map(|row| {
            row.split("  ").map(|cell| cell.trim().to_string()).filter(|cell| !cell.is_empty()).skip(1)
        })
        .collect()
    };
    let (narrow, piped) = (in_terminal(50, &[]), Workspace::new().run(RUN).stdout);
    assert_eq!((table(&narrow).len(), table(&narrow)), (12, table(&piped)));
    assert!(
        narrow.lines().filter(|line| line.contains("  ")).all(|line| line.chars().count() <= 50),
        "{narrow}"
    );
}

fn colour_is_only_for_a_terminal_that_wants_it() {
    let outputs =
        [in_terminal(120, &[]), in_terminal(120, &[("NO_COLOR", "1")]), Workspace::new().run(RUN).stdout];
    assert_eq!(outputs.map(|text| text.contains('\x1b')), [true, false, false]);
}

fn a_closed_pipe_keeps_the_verdict() {
    let failing = format!("{RUN} --json --threshold 'db.busy < 0'");
    for (arguments, code) in
        [(failing.as_str(), 99), ("schema", 0), ("completions zsh", 0), ("--help", 0), ("--qps 0", 2)]
    {
        let (_, writer) = std::io::pipe().unwrap();
        let status =
            Workspace::new().command(arguments).stdout(writer.try_clone().unwrap()).stderr(writer).status();
        assert_eq!(status.unwrap().code(), Some(code), "{arguments}");
    }
}
