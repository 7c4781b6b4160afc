//! The service times of Redis, RabbitMQ and RocketMQ.

use anyhow::Result;

use super::probe::{Bench, CALLS, MANY, Sample, ids, line};
use crate::model::profile::{RabbitmqProfile, RedisProfile, RocketmqProfile};
use crate::ports::amqp::{Queue, Route};
use crate::ports::rocketmq::Delay;
use crate::ports::{self, OrderId, Role};
use crate::scenario::Server;
use crate::time::{MS, Micros, SECOND};

/// How many timers the large requests of one sample leave waiting.
pub const WAITING: u32 = CALLS * MANY;
/// Long enough for a sample to be sent before its first message is due.
const DELAY: Micros = 5 * SECOND;

pub async fn redis(bench: &Bench, profile: &mut RedisProfile) -> Result<()> {
    let redis = bench.engine.network.redis(Role::Shop).await?;
    let used = async || bench.engine.inspector.timer_memory(Server::Redis).await.unwrap_or(0);
    let empty = used().await;
    let members = bench
        .pair(0, MANY, async |ids| {
            redis.add_scored(&ids.iter().map(|&id| (id.into(), id)).collect::<Vec<_>>()).await
        })
        .await?;
    let with_members = used().await;
    let keys = bench.pair(0, MANY, async |ids| redis.set_expiring(ids, 600_000).await).await?;
    let each = |bytes: u64| bytes / u64::from(WAITING + CALLS);
    (profile.member_bytes, profile.key_bytes) =
        (each(with_members.saturating_sub(empty)), each(used().await.saturating_sub(with_members)));
    profile.member_us = line(members[0].median, members[1].median, MANY).1;
    let (round_trip, command) = line(keys[0].median, keys[1].median, MANY);
    (profile.round_trip_us, profile.command_us) = (round_trip as Micros, command);
    bench.time_restart(&mut profile.restart_us).await
}

/// The publishing of a sample, then the cost of each message from falling due to being acknowledged.
async fn through_rabbitmq(bench: &Bench, route: Route<'_>, due: &str) -> Result<(Sample, Option<f64>)> {
    let (network, clock) = (&bench.engine.network, &bench.engine.runtime);
    let (publisher, consumer) =
        (network.amqp(Role::Shop).await?, network.amqp(Role::Closer).await?.consume(due, Some(1000)).await?);
    publisher.enable_confirms().await?;
    let began = clock.now();
    let published = bench.sample(0, MANY, async |ids| publisher.publish(route, ids, true).await).await?;
    clock.sleep_until(began + DELAY - 50 * MS).await;
    let consume = async {
        let (mut acknowledged, mut received) = (0, 0);
        while received < u64::from(WAITING) {
            received = consumer.next(200).await?.last_tag;
            if received - acknowledged >= 100 || received == u64::from(WAITING) {
                consumer.ack(received).await?;
                acknowledged = received;
            }
        }
        Ok(())
    };
    Ok((published, bench.cost_each(WAITING, consume).await?))
}

pub async fn rabbitmq(bench: &Bench, profile: &mut RabbitmqProfile, has_plugin: bool) -> Result<()> {
    let broker = bench.engine.network.amqp(Role::Shop).await?;
    broker.enable_confirms().await?;
    let (route, delay_ms) =
        (|name| Route::Queue { name, expiration_ms: None, priority: None }, (DELAY / MS) as u64);
    let mut costs = Vec::new();
    for (quorum, [due, wait, parked]) in
        [(false, ["due", "wait", "parked"]), (true, ["quorum-due", "quorum-wait", "quorum-parked"])]
    {
        for (name, waits) in [(due, false), (parked, false), (wait, true)] {
            broker
                .declare_queue(Queue {
                    name,
                    quorum,
                    ttl_ms: waits.then_some(delay_ms),
                    dead_letter_to: waits.then_some(due),
                    ..Queue::default()
                })
                .await?;
        }
        let [single, _warming_up] =
            bench.pair(0, MANY, async |ids| broker.publish(route(parked), ids, true).await).await?;
        let (published, released) = through_rabbitmq(bench, route(wait), due).await?;
        let publish = published.total() / f64::from(MANY);
        *(if quorum { &mut profile.quorum_confirm } else { &mut profile.confirm }) =
            single.wait_beyond(profile.one_way_us as f64 + publish);
        costs.push((publish, released.unwrap_or(publish)));
    }
    let (publish, release) = costs[0];
    // Only their sum can be seen.
    (profile.publish_us, profile.dead_letter_us, profile.deliver_us) =
        (publish, release / 2.0, release / 2.0);
    profile.quorum_factor = ((costs[1].0 + costs[1].1) / (publish + release)).max(1.0);

    if has_plugin {
        broker.declare_delayed_exchange("delayed", "due").await?;
        let (published, released) =
            through_rabbitmq(bench, Route::Delayed { exchange: "delayed", delay_ms }, "due").await?;
        profile.plugin_store_us = (published.total() / f64::from(MANY) - publish).max(publish / 2.0);
        profile.plugin_release_us =
            released.map_or(profile.plugin_store_us, |released| (released - profile.deliver_us).max(1.0));
    }
    bench.time_restart(&mut profile.restart_us).await
}

pub async fn rocketmq(bench: &Bench, profile: &mut RocketmqProfile) -> Result<()> {
    let (broker, clock) = (bench.engine.network.rocketmq(Role::Shop).await?, &bench.engine.runtime);
    broker.create_topic(3).await?;
    let pull_all = async |queue, total: u32| -> ports::Result<()> {
        let mut offset = 0;
        while offset < total.into() {
            offset = broker.pull(queue, offset, 32, offset).await?.next_offset;
        }
        Ok(())
    };
    let [single, many] =
        bench.pair(0, MANY, async |ids: &[OrderId]| broker.send(0, Delay::None, ids).await).await?;
    profile.send_us = many.total() / f64::from(MANY);
    profile.round_trip_us = (single.median - profile.send_us).max(10.0) as Micros;
    let Some(pulling) = bench.cost_each(WAITING, pull_all(0, WAITING)).await? else { return Ok(()) };
    profile.pull_us = 32.0 * pulling;

    // The second level is five seconds.
    for (queue, delay, cost) in [
        (1, Delay::Level(2), &mut profile.level_release_us),
        (2, Delay::Millis((DELAY / MS) as u64), &mut profile.timer_release_us),
    ] {
        let whole_life = async {
            let began = clock.now();
            for first in (0..WAITING).step_by(MANY as usize) {
                broker.send(queue, delay, &ids(first..first + MANY)).await?;
                clock.sleep_until(began + Micros::from(first) * 100).await;
            }
            pull_all(queue, WAITING).await
        };
        *cost =
            (bench.cost_each(WAITING, whole_life).await?.unwrap_or(0.0) - profile.send_us - pulling).max(5.0);
    }
    bench.time_restart(&mut profile.restart_us).await
}
