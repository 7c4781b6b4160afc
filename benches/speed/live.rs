//! The harness against PerfTest, and the whole system against itself without batches.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use ordersim::live::block_on;
use ordersim::result::{Row, Verdict};
use ordersim::run::LiveOptions;
use ordersim::scenario::{Scenario, Server};

use crate::measure::{Used, headings, measure, simulate, verdict};

const RATE: f64 = 10_000.0;

/// Publishes persistent messages with confirms, and consumes them. Returns how many, and what that used.
fn perf_test(url: &str, seconds: u32) -> Result<(f64, Used)> {
    let jars = std::env::var("PERF_TEST_JARS").context("PERF_TEST_JARS is not set; use scripts/bench")?;
    let messages = (RATE * f64::from(seconds)).to_string();
    let mut command = Command::new("java");
    command.args(["-cp", &format!("{jars}/*"), "com.rabbitmq.perf.PerfTest", "--uri", url]);
    command.args(["--rate", &RATE.to_string(), "--pmessages", &messages, "--cmessages", &messages]);
    command.args("--confirm 1000 --qos 1000 --multi-ack-every 100 --flag persistent --size 12".split(' '));
    command.args(["--queue", "perf-test", "--auto-delete", "false"]).stdout(std::process::Stdio::null());
    let used = measure(&mut command)?;
    ensure!(used.code == Some(0), "PerfTest exited with {:?}", used.code);
    Ok((messages.parse()?, used))
}

pub fn harness() -> Result<()> {
    let (options, settings) = (LiveOptions::default(), Scenario::default());
    let start = |server| options.endpoint(server, &settings, false);
    let (db, broker) = block_on(futures::future::try_join(start(Server::Db), start(Server::Rabbitmq)))?;
    let (run, ours) = simulate(&format!(
        "--live --strategy dlx --qps {RATE} --db-url '{}' --amqp-url '{}'",
        db.url(),
        broker.url()
    ))?;
    let row = &run.results[0];
    let our_us = 1e6 * row.figures.cost.cpu_s / row.figures.cost.orders as f64;
    // The difference between two runs leaves out the JVM's start and most of its compiling.
    let ((few, short), (many, long)) = (perf_test(broker.url(), 15)?, perf_test(broker.url(), 45)?);
    let their_us = 1e6 * (long.cpu_s - short.cpu_s) / (many - few);

    headings("At 10,000 a second | `dlx`, with its database work | PerfTest | Ratio | Target");
    println!(
        "| CPU, µs each | {our_us:.1} | {their_us:.1} | {:.2} | 35 µs, {}; a half, {} |",
        our_us / their_us,
        verdict(our_us <= 35.0),
        verdict(our_us <= their_us / 2.0)
    );
    let ratio = ours.peak_bytes / long.peak_bytes;
    println!(
        "| Peak memory, MB | {:.0} | {:.0} | {ratio:.2} | a quarter, {} |",
        ours.peak_bytes / 1e6,
        long.peak_bytes / 1e6,
        verdict(ratio <= 0.25)
    );
    println!(
        "\nThat run's verdict: {}. PerfTest with its start: {:.1} µs.",
        row.verdict,
        1e6 * long.cpu_s / many
    );
    Ok(())
}

const TRIAL: &str = "--live --strategy dlx --duration 10s --timeout 2s --threshold 'latency_ms.p99 < 250ms'";

fn capacity(more: &str) -> Result<f64> {
    let trials = simulate(&format!("capacity {TRIAL} {more}"))?.0.results;
    let held = trials.iter().rfind(|row: &&Row| row.verdict == Verdict::Pass && row.steady);
    Ok(held.context("no rate held")?.settings.load.qps)
}

pub fn system() -> Result<()> {
    let batched = capacity("--qps 12000")?;
    let single = capacity("--qps 2000 --set load.tick=0ms --set close.batch=1")?;
    let half = simulate(&format!("{TRIAL} --qps {}", batched / 2.0))?.0.results.remove(0);
    let lag = half.figures.harness_ms.dispatch_p99;
    headings("`dlx`, p99 under 250 ms | Measured | Target");
    println!("| Orders/s | {batched} | |\n| Orders/s, unbatched | {single} | |");
    println!("| Ratio | {:.1} | 5, {} |", batched / single, verdict(batched >= 5.0 * single));
    println!("| Scheduling error at half of capacity, p99 | {lag:.1} ms | 5 ms, {} |", verdict(lag < 5.0));
    Ok(())
}
