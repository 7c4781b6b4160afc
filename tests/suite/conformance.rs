//! One suite for each port, run against the real server and against its model.

use futures::future::{Either, select};
use libtest_mimic::Trial;
use ordersim::live::{self, Session};
use ordersim::model::{self, profile};
use ordersim::ports::amqp::{Consumer, Queue, Route};
use ordersim::ports::db::{Condition, Connection, NewOrder, Schema, Search, Status};
use ordersim::ports::{Engine, OrderId, Role};
use ordersim::run::LiveOptions;
use ordersim::scenario::{DbKind, Product, Scenario, Server, Shard};
use ordersim::time::MS;

use crate::{DB, MYSQL, Need, RABBITMQ, REDIS, ROCKETMQ, trial};

pub fn all() -> Vec<Trial> {
    [
        on_both("db_indexed", &[DB], true, db),
        on_both("db_unindexed", &[DB], false, db),
        on_both("db_transactions", &[DB], true, db_transactions),
        on_both("db_crash", &[DB], false, db_crash),
        on_both("redis_crash", &[REDIS], false, redis_crash),
        on_both("rabbitmq_crash", &[RABBITMQ, Need::Time], false, rabbitmq_crash),
        on_both("mysql_indexed", &[MYSQL], true, db),
        on_both("mysql_unindexed", &[MYSQL, Need::Time], false, db),
        on_both("mysql_transactions", &[MYSQL], true, db_transactions),
        on_both("mysql_crash", &[MYSQL, Need::Time], false, db_crash),
        on_both("redis_sorted_set", &[REDIS], false, sorted_set),
        on_both("rabbitmq_limits", &[RABBITMQ], false, rabbitmq_limits),
        on_both("rocketmq", &[ROCKETMQ], false, rocketmq),
        on_both("redis", &[REDIS], false, redis),
        on_both("rabbitmq", &[RABBITMQ], false, rabbitmq),
        on_both("delayed_plugin", &[RABBITMQ, Need::Plugin], false, delayed_plugin),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn on_both(
    name: &str,
    needs: &'static [Need],
    deadline_index: bool,
    suite: impl AsyncFn(Engine) + Copy + Send + 'static,
) -> [Trial; 2] {
    let schema = Schema { history: 10, deadline_index, outbox: true };
    let Need::Server(product) = needs[0] else { unreachable!() };
    let on_model = move || model::run(&with_faults(product), &profile::DEFAULT, schema, suite);
    let on_real_servers = move || {
        let settings = with_faults(product);
        let outcome = live::block_on(async {
            let session = Session::new(vec![private_server(product, needs.contains(&Need::Plugin)).await]);
            session.prepare(&settings, schema, Shard::WHOLE).await?;
            suite(session.engine()).await;
            Ok(())
        });
        outcome.unwrap();
    };
    [
        trial(format!("conformance::{name}::model"), &[], on_model),
        trial(format!("conformance::{name}::live"), needs, on_real_servers),
    ]
}

/// So that relays are in place, and the model keeps Redis's disk.
fn with_faults(product: Product) -> Scenario {
    let faults = ["cut shop at 0s for 1s", "crash redis at 0s for 1s"].map(|fault| fault.parse().unwrap());
    let mut settings = Scenario { faults: faults.into(), ..Scenario::default() };
    settings.db.kind = product.db_kind().unwrap_or(DbKind::Postgres);
    settings
}

pub async fn private_server(product: Product, with_plugin: bool) -> live::Endpoint {
    let options = LiveOptions {
        rabbitmq_plugin: std::env::var_os("SIMULATE_RABBITMQ_PLUGIN").map(Into::into),
        ..LiveOptions::default()
    };
    options.endpoint(product.server(), &with_faults(product), with_plugin).await.unwrap()
}

/// The outcome, if it comes within this many milliseconds.
async fn within<T>(engine: &Engine, wait_ms: i64, work: impl Future<Output = T>) -> Option<T> {
    match select(std::pin::pin!(work), engine.runtime.sleep(wait_ms * MS)).await {
        Either::Left((value, _)) => Some(value),
        Either::Right(_) => None,
    }
}

fn sorted(mut ids: Vec<OrderId>) -> Vec<OrderId> {
    ids.sort();
    ids
}

const UNPAID: Condition = Condition::Is(Status::Unpaid);

async fn db(engine: Engine) {
    let mut shop = engine.network.db(Role::Shop).await.unwrap();
    let mut closer = engine.network.db(Role::Closer).await.unwrap();
    let orders: Vec<NewOrder> = (0..200)
        .map(|id| NewOrder { id, request: id, deadline: i64::from(id) * 10, coupon: id == 1 })
        .collect();
    shop.insert(&orders[..5]).await.unwrap();
    assert_eq!(shop.pay(&[0, 999], Status::Unpaid).await.unwrap(), [0]);
    shop.insert(&orders).await.unwrap();
    assert_eq!(closer.read(&[0]).await.unwrap()[0].status, Status::Paid, "a repeated insert changes nothing");

    assert_eq!(closer.close(&[0, 1, 1], UNPAID, true).await.unwrap(), [1]);
    assert!(shop.pay(&[0, 1], Status::Unpaid).await.unwrap().is_empty());
    assert_eq!(pages(closer.as_mut(), 60, 2).await, [vec![2, 3], vec![4, 5], vec![6]]);
    assert_eq!(sorted(closer.close(&[0, 1], Condition::Always, true).await.unwrap()), [0, 1]);

    for id in 100..200 {
        let ids = [id];
        let (paid, closed) = futures::join!(shop.pay(&ids, Status::Unpaid), closer.close(&ids, UNPAID, true));
        assert_eq!(paid.unwrap().len() + closed.unwrap().len(), 1, "a race has one winner");
    }

    let mut stored = Vec::new();
    engine.inspector.stored_orders(&mut |order| stored.push(order)).await.unwrap();
    let summary = |id: usize| {
        (
            stored[id].status,
            stored[id].was_paid,
            stored[id].stock_returns,
            stored[id].coupon_returns,
            stored[id].notices,
        )
    };
    assert_eq!(
        [0, 1, 2].map(summary),
        [(Status::Closed, true, 1, 0, 1), (Status::Closed, false, 2, 2, 2), (Status::Unpaid, false, 0, 0, 0)]
    );
    assert_eq!(stored.len(), 200);
}

fn new_orders(ids: std::ops::Range<OrderId>) -> Vec<NewOrder> {
    ids.map(|id| NewOrder { id, request: id, deadline: id.into(), coupon: false }).collect()
}

async fn db_transactions(engine: Engine) {
    let connect = async |role| engine.network.db(role).await.unwrap();
    let (mut shop, mut first, mut second) =
        (connect(Role::Shop).await, connect(Role::Closer).await, connect(Role::Closer).await);
    let mut orders = new_orders(0..7);
    orders[6].request = 5;
    assert_eq!(shop.insert(&orders).await.unwrap(), [6], "the unique key refuses a repeat");
    first.clear_outbox(&[0, 1]).await.unwrap();
    assert_eq!(first.outbox(2).await.unwrap(), [(2, 2), (3, 3)]);

    let ids = |page: Vec<ordersim::ports::db::Order>| page.iter().map(|order| order.id).collect::<Vec<_>>();
    let search = Search { due_by: 9, limit: 2, ..Search::default() };
    assert_eq!(ids(first.search(Search { offset: 3, ..search }).await.unwrap()), [3, 4]);
    for (db, expected) in [(&mut first, [0, 1]), (&mut second, [2, 3])] {
        db.begin().await.unwrap();
        assert_eq!(
            ids(db.search(Search { claim: true, ..search }).await.unwrap()),
            expected,
            "locked rows are skipped"
        );
        assert_eq!(sorted(db.close(&expected, UNPAID, true).await.unwrap()), expected);
    }
    assert_eq!(shop.read(&[0]).await.unwrap()[0].status, Status::Unpaid, "nothing shows before its commit");
    first.commit().await.unwrap();
    drop(second);
    assert_eq!(shop.pay(&[0, 2], Status::Unpaid).await.unwrap(), [2], "a dropped connection rolls back");

    first.begin().await.unwrap();
    let version = first.read_for_update(&[4]).await.unwrap()[0].version;
    let close = async {
        engine.runtime.sleep(100 * MS).await;
        assert_eq!(first.close(&[2, 4], Condition::Version(version), false).await.unwrap(), [4]);
        first.commit().await.unwrap();
    };
    assert!(
        futures::join!(shop.pay(&[4], Status::Unpaid), close).0.unwrap().is_empty(),
        "a writer waits for the lock"
    );

    assert_eq!(first.remind(&[3, 4], 0, true).await.unwrap(), [3]);
    assert!(first.remind(&[3], 0, true).await.unwrap().is_empty());
    assert_eq!(ids(first.search(Search { stage: Some(0), ..search }).await.unwrap()), [5]);
    assert_eq!(first.remind(&[4], 0, false).await.unwrap(), [4]);
    first.release(&[3]).await.unwrap();
    shop.delete(&[5]).await.unwrap();
    let mut releases = Vec::new();
    engine
        .inspector
        .stored_orders(&mut |order| {
            releases.push((order.stock_returns, order.reminders, order.stray_reminder))
        })
        .await
        .unwrap();
    assert_eq!(releases, [(1, 0, false), (1, 0, false), (0, 0, false), (1, 1, false), (0, 1, true)]);
}

async fn crash_and_restart(engine: &Engine, server: Server) {
    engine.saboteur.crash(server).unwrap();
    engine.saboteur.restart(server).await.unwrap();
}

async fn db_crash(engine: Engine) {
    let connect = async || engine.network.db(Role::Shop).await;
    let mut shop = connect().await.unwrap();
    shop.insert(&new_orders(0..2)).await.unwrap();
    engine.saboteur.set_cut(Role::Shop, Server::Db, true);
    engine.runtime.sleep(20 * MS).await;
    assert!(shop.read(&[0]).await.is_err() && connect().await.is_err());
    assert!(engine.network.db(Role::Closer).await.is_ok(), "only one side is cut");
    engine.saboteur.set_cut(Role::Shop, Server::Db, false);

    let mut shop = connect().await.unwrap();
    engine.saboteur.set_paused(Server::Db, true).unwrap();
    let mut paying = shop.pay(&[0], Status::Unpaid);
    assert!(within(&engine, 300, &mut paying).await.is_none());
    engine.saboteur.set_paused(Server::Db, false).unwrap();
    assert_eq!(paying.await.unwrap(), [0]);

    crash_and_restart(&engine, Server::Db).await;
    assert!(shop.read(&[0]).await.is_err());
    assert_eq!(
        connect().await.unwrap().pay(&[0, 1], Status::Unpaid).await.unwrap(),
        [1],
        "commits outlive a crash"
    );
}

async fn redis_crash(engine: Engine) {
    let connect = async || engine.network.redis(Role::Shop).await.unwrap();
    let redis = connect().await;
    let mut events = redis.subscribe_expired().await.unwrap();
    assert_eq!(redis.add_requests(&[1, 1]).await.unwrap(), [true, false]);
    assert_eq!(redis.has_requests(&[1, 2]).await.unwrap(), [true, false]);
    redis.set_expiring(&[1, 2], 100).await.unwrap();
    redis.delete_expiring(&[1]).await.unwrap();
    assert_eq!(events.next(9).await.unwrap(), [2]);
    crash_and_restart(&engine, Server::Redis).await;
    assert!(events.next(9).await.is_err());
    assert_eq!(connect().await.has_requests(&[1]).await.unwrap(), [false], "no snapshot was due");
}

async fn rabbitmq_crash(engine: Engine) {
    let broker = engine.network.amqp(Role::Shop).await.unwrap();
    broker.enable_confirms().await.unwrap();
    broker.declare_queue(Queue { name: "due", ..Queue::default() }).await.unwrap();
    broker
        .declare_queue(Queue { name: "wait", ttl_ms: None, dead_letter_to: Some("due"), ..Queue::default() })
        .await
        .unwrap();
    for (id, ttl) in [(1, 300), (2, 9000)] {
        broker
            .publish(Route::Queue { name: "wait", expiration_ms: Some(ttl), priority: None }, &[id], true)
            .await
            .unwrap();
    }
    engine.runtime.sleep(400 * MS).await;
    broker
        .publish(Route::Queue { name: "wait", expiration_ms: Some(1), priority: None }, &[3], true)
        .await
        .unwrap();
    crash_and_restart(&engine, Server::Rabbitmq).await;
    let consumer = engine.network.amqp(Role::Closer).await.unwrap().consume("due", Some(10)).await.unwrap();
    assert_eq!(drain(&engine, &*consumer, 7000).await, [2, 3], "what was only just dead-lettered is lost");
}

async fn pages(db: &mut dyn Connection, due_by: i64, limit: u32) -> Vec<Vec<OrderId>> {
    let (mut search, mut pages) = (Search { due_by, limit, ..Search::default() }, Vec::new());
    loop {
        let page = db.search(search).await.unwrap();
        let Some(&last) = page.last() else { return pages };
        search.after = Some(last);
        pages.push(page.iter().map(|order| order.id).collect());
    }
}

async fn redis(engine: Engine) {
    let redis = engine.network.redis(Role::Shop).await.unwrap();
    redis.set_expiring(&[1], 10).await.unwrap();
    engine.runtime.sleep(400 * MS).await;
    let mut subscribers =
        [redis.subscribe_expired().await.unwrap(), redis.subscribe_expired().await.unwrap()];
    redis.set_expiring(&[2, 3], 300).await.unwrap();
    redis.set_expiring(&[3], 60_000).await.unwrap();
    assert!(
        within(&engine, 200, subscribers[0].next(9)).await.is_none(),
        "nothing early, and nothing from before"
    );
    for subscriber in &mut subscribers {
        assert_eq!(within(&engine, 2000, subscriber.next(9)).await.unwrap().unwrap(), [2]);
    }
    assert!(
        within(&engine, 300, subscribers[0].next(9)).await.is_none(),
        "setting a key again replaces its TTL"
    );
}

/// All that arrives until the queue has been quiet for a while.
async fn drain(engine: &Engine, consumer: &dyn Consumer, quiet_ms: i64) -> Vec<OrderId> {
    let mut ids = Vec::new();
    while let Some(deliveries) = within(engine, quiet_ms, consumer.next(100)).await {
        ids.extend(deliveries.unwrap().ids);
    }
    ids
}

async fn rabbitmq(engine: Engine) {
    let connect = async || engine.network.amqp(Role::Closer).await.unwrap();
    let broker = connect().await;
    broker.enable_confirms().await.unwrap();
    broker.declare_queue(Queue { name: "due", ..Queue::default() }).await.unwrap();
    broker
        .declare_queue(Queue {
            name: "wait",
            ttl_ms: Some(1000),
            dead_letter_to: Some("due"),
            ..Queue::default()
        })
        .await
        .unwrap();
    let publish = async |name, expiration_ms, ids: &[OrderId]| {
        broker.publish(Route::Queue { name, expiration_ms, priority: None }, ids, true).await.unwrap()
    };

    let consumer = connect().await.consume("due", Some(3)).await.unwrap();
    publish("nowhere", None, &[9]).await;
    publish("wait", Some(60_000), &[1]).await;
    publish("wait", Some(10), &[2, 3, 4, 5]).await;
    assert!(drain(&engine, &*consumer, 500).await.is_empty(), "only the head expires");
    assert_eq!(
        drain(&engine, &*consumer, 1000).await,
        [1, 2, 3],
        "the smaller TTL wins, and prefetch holds the rest"
    );
    consumer.ack(1).await.unwrap();
    assert_eq!(drain(&engine, &*consumer, 300).await, [4]);

    drop(consumer);
    engine.runtime.sleep(300 * MS).await;
    let consumer = connect().await.consume("due", Some(10)).await.unwrap();
    assert_eq!(drain(&engine, &*consumer, 300).await, [2, 3, 4, 5], "what was not acknowledged comes again");
}

async fn delayed_plugin(engine: Engine) {
    let broker = engine.network.amqp(Role::Closer).await.unwrap();
    broker.declare_queue(Queue { name: "due", ..Queue::default() }).await.unwrap();
    broker.declare_delayed_exchange("delayed", "due").await.unwrap();
    let consumer = broker.consume("due", Some(10)).await.unwrap();
    for (id, delay_ms) in [(1, 1200), (2, 100), (3, 1 << 32)] {
        broker.publish(Route::Delayed { exchange: "delayed", delay_ms }, &[id], true).await.unwrap();
    }
    assert_eq!(drain(&engine, &*consumer, 400).await, [3, 2], "no blocking, and too long a delay is none");
    assert_eq!(drain(&engine, &*consumer, 1000).await, [1]);
}

async fn sorted_set(engine: Engine) {
    use ordersim::ports::redis::Taking;
    let redis = engine.network.redis(Role::Closer).await.unwrap();
    redis.add_scored(&[(-10, 1), (30, 3), (20, 2), (40, 4)]).await.unwrap();
    let take = async |up_to, most, taking| redis.take_scored(up_to, most, taking).await.unwrap();
    assert_eq!(take(30, 9, Taking::Leave).await, [1, 2, 3]);
    assert_eq!(take(30, 1, Taking::Remove).await, [1]);
    assert_eq!(take(30, 1, Taking::Rescore(3_000_000_000)).await, [2]);
    redis.remove_scored(&[2, 3], i64::MIN..=30).await.unwrap();
    assert_eq!(take(3_000_000_000, 9, Taking::Leave).await, [4, 2]);
}

async fn rabbitmq_limits(engine: Engine) {
    let broker = engine.network.amqp(Role::Closer).await.unwrap();
    broker.enable_confirms().await.unwrap();
    let waiting =
        |name| Queue { name, ttl_ms: Some(60_000), dead_letter_to: Some("due"), ..Queue::default() };
    for queue in [
        Queue { name: "due", ..Queue::default() },
        Queue { max_length: Some(2), ..waiting("short") },
        Queue { max_priority: Some(5), ..waiting("ranked") },
        Queue { quorum: true, max_length: Some(2), ..waiting("quorum") },
    ] {
        broker.declare_queue(queue).await.unwrap();
    }
    let consumer = engine.network.amqp(Role::Closer).await.unwrap().consume("due", None).await.unwrap();
    let publish = async |name, ttl, priority, id| {
        broker.publish(Route::Queue { name, expiration_ms: Some(ttl), priority }, &[id], true).await
    };

    for id in 1..=3 {
        publish("short", 60_000, None, id).await.unwrap();
    }
    assert_eq!(drain(&engine, &*consumer, 300).await, [1], "a full queue dead-letters its head");
    publish("ranked", 200, Some(1), 4).await.unwrap();
    publish("ranked", 1000, Some(5), 5).await.unwrap();
    assert!(drain(&engine, &*consumer, 600).await.is_empty(), "a higher priority blocks a lower");
    assert_eq!(drain(&engine, &*consumer, 700).await, [5, 4]);
    let mut taken = Vec::new();
    for id in 6..12 {
        taken.extend(publish("quorum", 700, None, id).await.map(|()| id));
    }
    assert_eq!(taken, [6, 7, 8], "a full quorum queue refuses, one past its limit");
    assert_eq!(drain(&engine, &*consumer, 1200).await, taken);
}

async fn rocketmq(engine: Engine) {
    use ordersim::ports::rocketmq::Delay;
    let broker = engine.network.rocketmq(Role::Closer).await.unwrap();
    broker.create_topic(2).await.unwrap();
    let sent = engine.runtime.now();
    for (queue, delay, id) in
        [(0, Delay::Millis(1300), 1), (0, Delay::Level(1), 2), (0, Delay::None, 3), (1, Delay::None, 4)]
    {
        broker.send(queue, delay, &[id]).await.unwrap();
    }
    assert!(broker.send(0, Delay::Millis(4 * 86_400_000), &[5]).await.is_err(), "past three days");
    for (offset, id, window_ms) in [(0, 3, 0..500), (1, 2, 999..1300), (2, 1, 1299..2600)] {
        let pulled = broker.pull(0, offset, 9, offset).await.unwrap();
        assert_eq!((pulled.ids, pulled.next_offset), (vec![id], offset + 1));
        assert!(window_ms.contains(&((engine.runtime.now() - sent) / MS)), "{id}");
    }
    assert_eq!(
        [broker.committed_offset(0).await.unwrap(), broker.committed_offset(1).await.unwrap()],
        [2, 0]
    );
    broker.send(1, Delay::None, &[6; 40]).await.unwrap();
    engine.runtime.sleep(100 * MS).await;
    assert_eq!(broker.pull(1, 0, 200, 0).await.unwrap().ids.len(), 32);
}
