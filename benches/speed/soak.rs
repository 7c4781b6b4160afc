//! An hour on real servers with a fault every five minutes: memory must stay flat, and no order go missing.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ordersim::result::stored;
use sysinfo::{Pid, ProcessesToUpdate, System};

use crate::measure::{command, headings, verdict};

pub fn run() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut child = command("--live --scenario soak --out")?.arg(folder.path()).spawn()?;
    let (mut system, pid, mut samples) = (System::new()?, Pid::from_u32(child.id()), Vec::new());
    while child.try_wait()?.is_none() {
        system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
        samples.push(system.process(pid).map_or(0, |process| process.memory() / 1_000_000));
        sleep(Duration::from_secs(10));
    }
    headings("Minutes | Median memory, MB | Most");
    for (stretch, start) in samples.chunks_mut(60).zip((0..).step_by(10)) {
        stretch.sort_unstable();
        println!("| from {start} | {} | {} |", stretch[stretch.len() / 2], stretch[stretch.len() - 1]);
    }

    let run = stored::load(folder.path())?;
    println!("\n```text\n{}\n```", ordersim::report::terminal::render(&run));
    let figures = &run.results.first().context("no row")?.figures;
    let (orders, violations) =
        (&figures.orders, figures.violations.total() + figures.unmeasured_violations.total());
    println!("\n{orders:?}");
    // An order that failed at checkout may still have been stored, and is then closed.
    let ended = orders.paid + orders.closed;
    let accounted = violations == 0 && (orders.measured - orders.failed..=orders.measured).contains(&ended);
    println!("Every order is paid, closed or was never stored: {}.", verdict(accounted));
    ensure!(accounted, "the soak failed");
    Ok(())
}
