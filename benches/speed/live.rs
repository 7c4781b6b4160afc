//! The harness against PerfTest, and the whole system against itself without batches.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use nix::time::ClockId;
use ordersim::live::{Endpoint, Session, block_on};
use ordersim::ports::Role;
use ordersim::ports::amqp::{Queue, Route};
use ordersim::result::{Row, Verdict};
use ordersim::run::LiveOptions;
use ordersim::scenario::{Scenario, Server};
use ordersim::time::{MS, Micros};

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

/// The same through our client of the broker, in 5 ms ticks. Returns the microseconds of CPU for a message.
async fn amqp_alone(broker: Endpoint) -> Result<f64> {
    const TICKS: u32 = 4000;
    let (engine, ids) = (Session::new(vec![broker]).engine(), [1_000_000; RATE as usize / 200]);
    let (publisher, consumer) =
        (engine.network.amqp(Role::Shop).await?, engine.network.amqp(Role::Closer).await?);
    publisher.declare_queue(Queue { name: "alone", ..Queue::default() }).await?;
    publisher.enable_confirms().await?;
    let (consumer, messages) =
        (consumer.consume("alone", Some(1000)).await?, u64::from(TICKS) * ids.len() as u64);
    let cpu = || ClockId::CLOCK_PROCESS_CPUTIME_ID.now().map(Duration::from);
    let (began, cpu_before) = (engine.runtime.now(), cpu()?);
    let publish = stream::iter(0..TICKS).map(Ok).try_for_each_concurrent(20, async |tick| {
        engine.runtime.sleep_until(began + Micros::from(tick) * 5 * MS).await;
        publisher
            .publish(Route::Queue { name: "alone", expiration_ms: None, priority: None }, &ids, true)
            .await
    });
    let consume = async {
        let mut acked = 0;
        while acked < messages {
            let tag = consumer.next(200).await?.last_tag;
            if tag >= messages.min(acked + 100) {
                consumer.ack(tag).await?;
                acked = tag;
            }
        }
        Ok(())
    };
    futures::try_join!(publish, consume)?;
    Ok((cpu()? - cpu_before).as_micros() as f64 / messages as f64)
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

    let alone_us = block_on(amqp_alone(broker.clone()))?;

    headings("At 10,000 a second | `simulate` | PerfTest | Ratio | Target");
    println!("| CPU for an order on `dlx`, µs | {our_us:.1} | | | 35 µs, {} |", verdict(our_us <= 35.0));
    let ratio = alone_us / their_us;
    println!(
        "| CPU to publish, confirm and consume, µs | {alone_us:.1} | {their_us:.1} | {ratio:.2} | a half, {} |",
        verdict(ratio <= 0.5)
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
