//! Searches seeds, payment timings and fault schedules on the model for a violation, and shrinks it.

use anyhow::Result;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use crate::evidence::{History, Step};
use crate::random::{Purpose, Random, Streams};
use crate::result::Violation;
use crate::run::{play_unwatched, replay, servers_of};
use crate::scenario::{
    Arrival, Burst, Delay, Fault, FaultKind, Load, NearDeadline, Offset, RowSpec, Schedule, Shard, Share,
    Span, Target,
};
use crate::time::{MINUTE, MS, Micros, SECOND, to_seconds};

pub const ORDERS: u32 = 200;
const MOST_FAULTS: usize = 3;
/// How many other seeds a smaller trial gets in which to show the same violation.
const SHRINKING_SEEDS: u64 = 120;

/// One small run of a design.
#[derive(Clone)]
pub struct Trial {
    seed: u64,
    pub orders: u32,
    /// The orders arrive from this instant, over this long.
    start: Micros,
    spread: Micros,
    /// Half of them are paid this close to the deadline.
    aim: Micros,
    pub faults: Vec<Fault>,
}

pub struct Find {
    pub violation: Violation,
    /// Counted from 1.
    pub schedule: u64,
    pub trial: Trial,
}

impl Trial {
    fn draw(design: &RowSpec, number: u64) -> Self {
        let mut random = Streams::new(design.settings.seed, Purpose::Hunt).stream(number);
        let pick = |times: &[Micros], random: &mut Random| *times.choose(random).expect("there are some");
        let spread = pick(&[100 * MS, SECOND, 10 * SECOND, MINUTE], &mut random);
        let (schedule, targets) = (Schedule::of(&design.settings), Target::with(&servers_of(design)));
        let fault = |random: &mut Random| {
            // While orders are created, while they fall due, or at any time.
            let (from_due, within) =
                [(false, spread), (true, spread), (true, spread), (false, spread + schedule.longest())]
                    [random.random_range(0..4)];
            Fault {
                kind: *[FaultKind::Crash, FaultKind::Pause, FaultKind::Cut]
                    .choose(random)
                    .expect("there are some"),
                target: *targets.choose(random).expect("there are some"),
                from_due,
                at: Offset(random.random_range(0..within) / MS * MS),
                length: Span(pick(&[10 * MS, SECOND, 15 * SECOND, MINUTE], random)),
            }
        };
        Self {
            seed: random.random::<u32>().into(),
            orders: ORDERS,
            start: 0,
            spread,
            aim: pick(&[MS, 10 * MS, 100 * MS, SECOND, MINUTE], &mut random),
            faults: (0..random.random_range(0..=MOST_FAULTS)).map(|_| fault(&mut random)).collect(),
        }
    }

    /// The design under this trial's traffic and faults.
    pub fn spec(&self, design: &RowSpec) -> RowSpec {
        let mut spec = design.clone();
        let settings = &mut spec.settings;
        let burst = Burst {
            at: Span(self.start),
            length: Span(self.spread),
            qps: f64::from(self.orders - 1) / to_seconds(self.spread),
            ramp: Span(0),
            timeout: None,
            never: None,
        };
        // The steady traffic is one order at time zero, so that none goes on behind the burst.
        settings.load = Load {
            qps: 1e-9,
            arrival: Arrival::Uniform,
            duration: Span(self.start + self.spread),
            warmup: Some(Span(0)),
            bursts: vec![burst],
            ..settings.load.clone()
        };
        settings.payment.never = Share(0.3);
        settings.payment.near_deadline = NearDeadline { share: Share(0.5), within: Span(self.aim) };
        // The race is where the closer acts, which a grace moves.
        if settings.timer_shift() != 0 {
            let acts = Schedule::of(settings).shortest() + settings.timer_shift();
            settings.payment.near_deadline.share = Share(0.2);
            settings.payment.delay = Delay::Uniform {
                min: Span((acts - self.aim).max(0)),
                max: Some(Span((acts + self.aim).max(0))),
            };
        }
        (settings.seed, settings.faults) = (self.seed, self.faults.clone());
        settings.thresholds.clear();
        spec
    }

    /// Those that a threshold of the design's names are expected, and so no find.
    fn violations(&self, design: &RowSpec) -> Result<Vec<Violation>> {
        let found =
            play_unwatched(&self.spec(design))?.witnesses.into_iter().map(|witness| witness.violation);
        let is_named = |violation: &Violation| {
            design.settings.thresholds.iter().any(|rule| rule.metric == format!("violations.{violation}"))
        };
        Ok(found.filter(|violation| !is_named(violation)).collect())
    }

    /// This trial, or the same under another seed, if that shows the violation.
    fn showing(self, design: &RowSpec, violation: Violation, other_seeds: u64) -> Result<Option<Self>> {
        if self.spec(design).settings.check_limits().is_err() {
            return Ok(None);
        }
        let seeds = (0..other_seeds as usize + 1).into_par_iter().by_exponential_blocks();
        let shown = seeds.find_map_first(|step| {
            let trial = Self { seed: self.seed + step as u64, ..self.clone() };
            trial.violations(design).map(|found| found.contains(&violation).then_some(trial)).transpose()
        });
        shown.transpose()
    }

    fn shrink(mut self, design: &RowSpec, violation: Violation) -> Result<Self> {
        for index in (0..self.faults.len()).rev() {
            let mut fewer = self.clone();
            fewer.faults.remove(index);
            self = fewer.showing(design, violation, 4)?.unwrap_or(self);
        }
        let mut best = self;
        for width in [10 * MS, 100 * MS, 300 * MS, SECOND] {
            let Some(close_up) =
                best.close_up(design, violation, width)?.filter(|close_up| close_up.orders < best.orders)
            else {
                break;
            };
            best = close_up.showing(design, violation, 4 * SHRINKING_SEEDS)?.unwrap_or(best);
        }
        while best.orders > 1 {
            match (Self { orders: best.orders / 2, ..best.clone() }).showing(
                design,
                violation,
                SHRINKING_SEEDS,
            )? {
                Some(smaller) => best = smaller,
                None => break,
            }
        }
        Ok(best)
    }

    /// A few orders placed where the first witness was, or due just when it was closed over its payment.
    fn close_up(&self, design: &RowSpec, violation: Violation, width: Micros) -> Result<Option<Self>> {
        let row = play_unwatched(&self.spec(design))?;
        let witness = row.witnesses.iter().find(|witness| witness.violation == violation);
        let Some(History { plan, events, .. }) =
            witness.map(|witness| replay(&row, witness.order)).transpose()?.flatten()
        else {
            return Ok(None);
        };
        let fired = events
            .iter()
            .find(|event| event.step == Step::Fired)
            .filter(|_| violation == Violation::WronglyCancelled);
        let anchor =
            plan.created + fired.map_or(0, |event| event.at - plan.deadline - design.settings.timer_shift());
        let start = ((anchor - width * 3 / 4) / MS * MS).max(0);
        Ok(Some(Self { orders: 8, start, spread: width, aim: self.aim.min(width), ..self.clone() }))
    }
}

/// The first of these schedules that shows a violation, shrunk. `tried` may end the search by returning false.
pub fn hunt(
    design: &RowSpec,
    schedules: u64,
    shard: Shard,
    tried: &(dyn Fn() -> bool + Sync),
) -> Result<Option<Find>> {
    let found = (0..schedules as usize).into_par_iter().by_exponential_blocks().find_map_first(|number| {
        let number = Some(number as u64).filter(|&number| shard.owns(number))?;
        let trial = Trial::draw(design, number);
        match trial.violations(design) {
            Ok(found) if found.is_empty() => (!tried()).then_some(Ok(None)),
            found => Some(found.map(|found| Some(Find { violation: found[0], schedule: number + 1, trial }))),
        }
    });
    let Some(find) = found.transpose()?.flatten() else { return Ok(None) };
    Ok(Some(Find { trial: find.trial.shrink(design, find.violation)?, ..find }))
}
