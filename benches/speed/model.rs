//! The model against the heap loop, with 18 million orders waiting.

use std::process::Command;

use anyhow::{Result, ensure};
use ordersim::result::Verdict;
use ordersim::strategy;

use crate::heap;
use crate::measure::{headings, measure, simulate, verdict};

/// Four connections cannot take 10,000 single statements a second, so the same orders come over ten times as long.
const UNBATCHED: &str =
    "--strategy dlx --qps 1000 --timeout 5h --duration 100m --set load.tick=0ms --set close.batch=1";
const WAITING: u64 = 18_000_000;

pub fn run() -> Result<()> {
    let used = measure(Command::new(std::env::current_exe()?).arg(heap::ALONE))?;
    ensure!(used.code == Some(0), "the heap loop went wrong");
    let baseline = heap::ORDERS / used.wall_s;

    headings("Design | Million orders/s | Times the heap loop | Target | Bytes per waiting order, of 40");
    println!("| `BinaryHeap` loop | {:.2} | 1 | | |", baseline / 1e6);
    let batched = strategy::names().into_iter().map(|name| {
        let target = if ["dlx", "scan", "delay-queue"].contains(&name) { 4.0 } else { 2.0 };
        (format!("`{name}`"), format!("--strategy {name} --qps 10000"), target)
    });
    for (design, arguments, target) in batched.chain([("`dlx`, unbatched".into(), UNBATCHED.into(), 1.0)]) {
        let (run, used) = simulate(&arguments)?;
        let figures = &run.results[0].figures;
        ensure!(run.results[0].verdict == Verdict::Pass, "{design} did not pass");
        let rate = figures.cost.orders as f64 / figures.cost.wall_s;
        // A scan counts only the unpaid as pending, and a late strategy has more than were asked for.
        let bytes = used.peak_bytes / figures.load.peak_pending.max(WAITING) as f64;
        println!(
            "| {design} | {:.2} | {:.1} | {target}, {} | {bytes:.0}, {} |",
            rate / 1e6,
            rate / baseline,
            verdict(rate >= target * baseline),
            verdict(bytes <= 40.0)
        );
    }

    let seconds = |arguments: &str| -> Result<f64> {
        Ok(simulate(arguments)?.0.results.iter().map(|row| row.figures.cost.wall_s).fold(0.0, f64::max))
    };
    println!();
    for (how, few, many) in [
        ("all waiting ten times as long", "", "--timeout 5h --duration 100m"),
        ("as many waiting", "--timeout 1m --duration 1h", "--timeout 1m --duration 615m"),
    ] {
        let growth = seconds(&format!("--strategy dlx {many}"))? / seconds(&format!("--strategy dlx {few}"))?;
        println!(
            "Ten times the orders, with {how}, take {growth:.1} times as long, of 12: {}.",
            verdict(growth <= 12.0)
        );
    }
    println!(
        "A day with a hundred orders takes {:.2} s with the slowest strategy.",
        seconds("--qps 0.00116 --duration 1d")?
    );
    Ok(())
}
