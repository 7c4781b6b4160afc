//! What each broker's settings keep and lose, on both engines.

use libtest_mimic::Trial;

use crate::behaviour::{Short, on_both};
use crate::command::simulate;
use crate::faults::kinds;
use crate::{Need, RABBITMQ, REDIS, ROCKETMQ, trials};

pub fn all() -> Vec<Trial> {
    let both = |name: &str, server: Need, test: fn(Short)| {
        on_both(&format!("brokers::{name}"), &[server, Need::Time], test)
    };
    let pairs = [
        both("only_a_quorum_queue_outlives_a_crash", RABBITMQ, only_a_quorum_queue_outlives_a_crash),
        both(
            "an_absent_consumer_loses_what_nothing_holds",
            RABBITMQ,
            an_absent_consumer_loses_what_nothing_holds,
        ),
        both("a_popped_order_is_lost_with_its_closer", REDIS, a_popped_order_is_lost_with_its_closer),
        both(
            "a_killed_rocketmq_replays_and_loses_nothing",
            ROCKETMQ,
            a_killed_rocketmq_replays_and_loses_nothing,
        ),
    ];
    pairs.into_iter().flatten().chain(trials![a_delay_past_a_servers_limit_is_reported]).collect()
}

fn only_a_quorum_queue_outlives_a_crash(short: Short) {
    let scenario = "strategies = ['dlx']\nload = { qps = 200, drain = '3s' }\npayment.never = 1\n\
        faults = ['crash closer at due for 2s', 'crash rabbitmq at due+1s for 100ms']\n\
        variant = [{ label = 'a', rabbitmq.queue = 'quorum' }, { label = 'b' }, { label = 'c', rabbitmq.persistent = false }]";
    let rows = short.run(scenario).exits(3).rows();
    assert!(kinds(&rows[0]).is_empty());
    rows[1].within("faults.1.lost", 100.0..300.0);
    rows[2].within("faults.1.lost", 300.0..500.0);
}

fn an_absent_consumer_loses_what_nothing_holds(short: Short) {
    let scenario = "strategies = ['dlx']\nload = { qps = 200, drain = '3s' }\npayment.never = 1\nclose.work = '2ms'\nfaults = ['crash closer at due for 1s']\n\
        variant = [{ label = 'a' }, { label = 'b', rabbitmq.ack = 'auto' }, { label = 'c', dlx.due_queue_ttl = '300ms' }]";
    let rows = short.run(scenario).exits(3).rows();
    rows[0].near("faults.0.lost", 0.0, 0.0);
    rows[1].within("faults.0.lost", 1.0..20.0);
    rows[2].within("faults.0.lost", 100.0..200.0);
}

fn a_popped_order_is_lost_with_its_closer(short: Short) {
    let scenario = "strategies = ['redis-zset']\nload.qps = 200\npayment.never = 1\nclose.work = '1ms'\nfaults = ['crash closer at due for 200ms']\n\
        sweep.redis-zset.claim = ['pop', 'lease', 'read-then-remove']";
    let rows = short.run(scenario).exits(3).rows();
    assert_eq!([kinds(&rows[0]), kinds(&rows[1]), kinds(&rows[2])], [vec!["never_closed"], vec![], vec![]]);
}

fn a_killed_rocketmq_replays_and_loses_nothing(short: Short) {
    let scenario = "load.qps = 200\npayment.never = 1\nfaults = ['crash rocketmq at due+1500ms for 100ms']\n\
        variant = [{ strategy = 'rocketmq-timer' }, { strategy = 'rocketmq-levels', close.guard = 'none' }]";
    let rows = short.run(scenario).exits(3).rows();
    assert_eq!([kinds(&rows[0]), kinds(&rows[1])], [vec![], vec!["wrong_release"]]);
}

fn a_delay_past_a_servers_limit_is_reported() {
    for engine in ["", "--live"] {
        for (strategy, timeout, cause) in [
            ("delayed-plugin", "50d", "would deliver it at once"),
            ("rocketmq-levels", "3h", "would use its last level"),
            ("rocketmq-timer", "4d", "would refuse the message"),
        ] {
            simulate("", &format!("{engine} --qps 0.01 --strategy {strategy} --timeout {timeout}"))
                .exits(2)
                .says(cause);
        }
    }
    simulate("", "--qps 0.1 --timeout 3h").exits(0).says("would use its last level");
}
