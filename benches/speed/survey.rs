//! Every guard, fault, database and command at two sizes, to find the slowest.

use anyhow::Result;
use ordersim::scenario::Guard;

use crate::measure::{command, headings, measure, simulate};

const SETTINGS: [&str; 12] = [
    "--set db.kind=mysql",
    "--set db.replica_lag=1s",
    "--set payment.via=gateway",
    "--set orders.handoff=outbox",
    "--set orders.dedupe=set-if-absent",
    "--set close.backstop=10s",
    "--set close.instances=16",
    "--set rabbitmq.queue=quorum",
    "--set 'orders.reminders=[\"30s\"]'",
    "--set close.batch=1 --set load.tick=0ms",
    "--strategy scan --set scan.index=false",
    "--strategy redis-expiry --set payment.cancel_timer=true",
];

pub fn run() -> Result<()> {
    let guards = Guard::ALL.iter().map(|guard| format!("--set close.guard={guard}"));
    let faults = ["crash", "pause", "cut"].into_iter().flat_map(|kind| {
        ["shop", "closer", "db", "rabbitmq"].map(|target| format!("--fault '{kind} {target} at due for 10s'"))
    });
    headings(
        "`dlx` on the model, 2-minute timeout | Seconds at 100 orders/s | At 10,000 | µs an order there",
    );
    for design in guards.chain(faults).chain(SETTINGS.map(String::from)) {
        let time =
            |qps: u32| simulate(&format!("--strategy dlx --timeout 2m --duration 1m --qps {qps} {design}"));
        let ((_, small), (run, large)) = (time(100)?, time(10_000)?);
        let cost = &run.results[run.results.len() - 1].figures.cost;
        println!(
            "| `{design}` | {:.2} | {:.2} | {:.2} |",
            small.wall_s,
            large.wall_s,
            1e6 * cost.wall_s / cost.orders as f64
        );
    }

    println!();
    headings("Command | Seconds | Exit");
    let folder = tempfile::tempdir()?;
    for arguments in [
        "list",
        "servers",
        "--qps 1 --out small",
        "--out large",
        "--qps 10 --scenario quick --sweep scan.page=1,2,3,4,5,6,7,8,9,10 --sweep seed=1,2,3,4,5,6 --out wide",
        "report small",
        "report wide",
        "explain small 100",
        "explain large 100 --row dlx",
        "hunt --scenario tutorial",
        "hunt --scenario hardened --schedules 1000",
        "capacity",
    ] {
        let used = measure(command(arguments)?.current_dir(folder.path()))?;
        println!("| `simulate {arguments}` | {:.2} | {} |", used.wall_s, used.code.unwrap_or(-1));
    }
    Ok(())
}
