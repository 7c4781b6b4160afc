use std::rc::Rc;

use proptest::prelude::*;

use super::*;
use crate::scenario::{Layer, Layers};
use crate::time::MINUTE;

fn workload(text: &str) -> Workload {
    Workload::new(&Layers(vec![Layer::parse("test", text).unwrap()]).scenario().unwrap())
}

fn plans(workload: &Workload, seconds: Range<i64>) -> Vec<Plan> {
    seconds.flat_map(|second| workload.second(second)).collect()
}

fn share(plans: &[Plan], holds: impl Fn(&Plan) -> bool) -> f64 {
    plans.iter().filter(|plan| holds(plan)).count() as f64 / plans.len() as f64
}

#[track_caller]
fn assert_near(value: f64, expected: f64, error: f64) {
    assert!((value - expected).abs() <= error, "{value} is not {expected} ± {error}");
}

#[test]
fn buyers_follow_the_configured_shares() {
    let mix = r#"orders.timeout = [{ after = "15m", weight = 3 }, { after = "1h", weight = 1 }]"#;
    let plans = plans(&workload(mix), 0..200);
    assert_near(plans.len() as f64, 200_000.0, 1500.0);
    assert_near(share(&plans, |plan| plan.pays_at.is_none()), 0.14, 0.003);
    assert_near(share(&plans, |plan| plan.aimed), 0.01, 0.001);
    assert_near(share(&plans, |plan| plan.coupon), 0.2, 0.003);
    assert_near(share(&plans, |plan| plan.deadline - plan.created == 15 * MINUTE), 0.75, 0.003);
    let mut aimed = plans.iter().filter(|plan| plan.aimed);
    assert!(aimed.all(|plan| (plan.pays_at.unwrap() - plan.deadline).abs() <= SECOND));
}

#[test]
fn poisson_gaps_are_exponential() {
    let plans = plans(&workload(""), 0..100);
    let long = plans.windows(2).filter(|pair| pair[1].created - pair[0].created > 1000).count();
    assert_near(long as f64 / plans.len() as f64, (-1.0f64).exp(), 0.005);
}

#[test]
fn every_delay_has_its_median() {
    for (delay, median) in [
        (r#"{ kind = "typical" }"#, 9.58),
        (r#"{ kind = "uniform" }"#, 900.0),
        (r#"{ kind = "uniform", min = "10s", max = "20s" }"#, 15.0),
        (r#"{ kind = "exponential", mean = "100s" }"#, 69.3),
        (r#"{ kind = "lognormal", median = "40s", sigma = 1 }"#, 40.0),
        (r#"{ kind = "quantiles", points = [[0.25, "10s"], [0.75, "30s"], [1, "1h"]] }"#, 20.0),
    ] {
        let text = format!("payment = {{ never = 0, near_deadline.share = 0, delay = {delay} }}");
        let plans = plans(&workload(&text), 0..50);
        let sooner = share(&plans, |plan| ((plan.pays_at.unwrap() - plan.created) as f64) < median * 1e6);
        assert_near(sooner, 0.5, 0.01);
    }
}

#[test]
fn a_burst_adds_orders_with_its_own_ramp_and_timeout() {
    let workload = workload(
        r#"load = { qps = 10, arrival = "uniform", bursts = [{ at = "10s", for = "20s", ramp = "10s", qps = 100, timeout = "1m" }] }"#,
    );
    let counts = [0..10, 10..15, 15..20, 20..30, 30..40].map(|seconds| plans(&workload, seconds).len());
    assert_eq!(counts, [100, 50 + 125, 50 + 375, 100 + 1000, 100]);
    let short = plans(&workload, 0..40).iter().filter(|plan| plan.deadline - plan.created == MINUTE).count();
    assert_eq!(short, 1500);
}

proptest! {
    #![proptest_config(crate::seeded_cases(40))]
    #[test]
    fn every_plan_is_dispatched_once_within_a_tick(seed in 0..1000u64, qps in 0.2..60.0, tick in 0..700i64) {
        let text = format!(
            "seed = {seed}\nload = {{ qps = {qps}, duration = '3s', tick = '{tick}ms', drain = '1s' }}\n\
             orders.timeout = '2s'\nscan.interval = '1s'\npayment.delay.kind = 'uniform'\npayment.near_deadline.share = 0.3"
        );
        let fresh = workload(&text);
        let (mut last, mut created, mut paid) = (i64::MIN, Vec::new(), Vec::new());
        for (at, request) in Dispatch::new(Rc::new(workload(&text)), crate::scenario::Shard::WHOLE) {
            prop_assert!(at >= last);
            last = at;
            match request {
                Request::Create(plans) => {
                    for plan in plans {
                        prop_assert!((0..=tick * 1000).contains(&(at - plan.created)));
                        prop_assert_eq!(plan.id as usize, created.len());
                        prop_assert_eq!(Some(plan), fresh.plan(plan.id));
                        created.push(plan);
                    }
                }
                Request::Pay(ids, _) => {
                    for id in ids {
                        let plan = fresh.plan(id).unwrap();
                        let slack = if plan.aimed { 0 } else { tick * 1000 };
                        prop_assert!((0..=slack).contains(&(at - plan.pays_at.unwrap())));
                        paid.push(id);
                    }
                }
            }
        }
        paid.sort();
        let end = fresh.seconds.end * SECOND;
        let payers = created.iter().filter(|plan| plan.pays_at.is_some_and(|at| at < end));
        prop_assert_eq!(paid, payers.map(|plan| plan.id).collect::<Vec<_>>());
    }
}
