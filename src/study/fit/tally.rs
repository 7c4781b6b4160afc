//! What a stream of orders adds up to, and the scenario that it makes.

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::scenario::Span;
use crate::time::{DAY, MS};

const MINUTE_MS: i64 = 60_000;
const SHOWN_LINES: usize = 20;
const LONGEST_DELAY_MS: i64 = 100 * DAY / MS;
const QUANTILES: [f64; 17] =
    [0.0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.999, 1.0];

#[derive(Clone)]
pub struct Tally {
    orders: u64,
    first_ms: i64,
    last_ms: i64,
    by_minute: FxHashMap<i32, u32>,
    delays_ms: Histogram<u64>,
    unusable: Unusable,
    paid_too_soon: u64,
    pub unreadable_paid: u64,
}

#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Unusable {
    pub count: u64,
    /// The first of them.
    pub lines: Vec<Problem>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Problem {
    pub line: u64,
    pub cause: String,
}

#[derive(PartialEq, Serialize)]
pub struct Fit {
    pub orders: u64,
    /// The share never paid.
    pub never: f64,
    pub delay_s: Delays,
    pub qps: f64,
    /// In the busiest minute.
    pub peak_qps: f64,
    pub span_s: f64,
    pub unusable: Unusable,
    #[serde(skip)]
    points: Vec<(f64, Span)>,
}

#[derive(PartialEq, Serialize)]
pub struct Delays {
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p99: Option<f64>,
}

fn four_digits(number: f64) -> f64 {
    format!("{number:.3e}").parse().unwrap_or(number)
}

impl Tally {
    pub fn new() -> Self {
        let delays_ms = Histogram::new(5).expect("five digits are allowed");
        Self {
            orders: 0,
            first_ms: i64::MAX,
            last_ms: i64::MIN,
            by_minute: FxHashMap::default(),
            delays_ms,
            unusable: Unusable::default(),
            paid_too_soon: 0,
            unreadable_paid: 0,
        }
    }

    pub fn unreadable(&self) -> u64 {
        self.unusable.count - self.paid_too_soon
    }

    pub fn refuse(&mut self, line: u64, cause: impl FnOnce() -> String) {
        self.unusable.count += 1;
        if self.unusable.lines.len() < SHOWN_LINES {
            self.unusable.lines.push(Problem { line, cause: cause() });
        }
    }

    pub fn add(&mut self, line: u64, created_ms: i64, paid_ms: Option<i64>) {
        match paid_ms.map(|paid| paid - created_ms) {
            Some(..0) => {
                self.paid_too_soon += 1;
                return self.refuse(line, || "it was paid before it was created".into());
            }
            Some(delay) => {
                self.delays_ms.record(delay.min(LONGEST_DELAY_MS) as u64).expect("the histogram grows to fit")
            }
            None => {}
        }
        self.orders += 1;
        (self.first_ms, self.last_ms) = (self.first_ms.min(created_ms), self.last_ms.max(created_ms));
        *self.by_minute.entry((created_ms / MINUTE_MS) as i32).or_default() += 1;
    }

    /// Without the gaps to stray orders from long before or after, each of which is most of the rest.
    fn span_ms(&self) -> i64 {
        let mut minutes: Vec<i64> = self.by_minute.keys().map(|&minute| minute.into()).collect();
        minutes.sort_unstable();
        let mut gaps: Vec<i64> = minutes.windows(2).map(|pair| (pair[1] - pair[0]) * MINUTE_MS).collect();
        gaps.sort_unstable();
        let strays =
            gaps.into_iter().rev().take(self.orders as usize / 20).take_while(|&gap| gap > 7 * DAY / MS);
        strays.fold(self.last_ms - self.first_ms, |span, gap| {
            if 2 * gap > span { (span - gap).max(MINUTE_MS) } else { span }
        })
    }

    pub fn fit(&self) -> Result<Fit> {
        let first_problem = self
            .unusable
            .lines
            .first()
            .map(|Problem { line, cause }| format!("; on line {line}, {cause}"))
            .unwrap_or_default();
        ensure!(
            self.orders > self.unusable.count,
            "only {} of its {} rows can be used{first_problem}",
            self.orders,
            self.orders + self.unusable.count
        );
        ensure!(self.last_ms > self.first_ms, "a rate needs orders from more than one instant");
        let delays = &self.delays_ms;
        let hides_unpaid = self.orders == delays.len() && self.unreadable_paid >= (self.orders / 20).max(5);
        ensure!(
            !hides_unpaid,
            "no order is unpaid, and {} have a paid time that cannot be read: if those are the unpaid ones, empty their cells{first_problem}",
            self.unreadable_paid
        );
        let delay_ms = |quantile| {
            (!delays.is_empty()).then(|| delays.lowest_equivalent(delays.value_at_quantile(quantile)))
        };
        let [p50, p90, p99] =
            [0.5, 0.9, 0.99].map(|quantile| delay_ms(quantile).map(|delay| delay as f64 / 1e3));
        let span_s = self.span_ms() as f64 / 1e3;
        let qps = (self.orders - 1) as f64 / span_s;
        Ok(Fit {
            orders: self.orders,
            never: (self.orders - delays.len()) as f64 / self.orders as f64,
            delay_s: Delays { p50, p90, p99 },
            qps: four_digits(qps),
            peak_qps: four_digits(
                qps.max(f64::from(self.by_minute.values().copied().max().unwrap_or(0)) / 60.0),
            ),
            span_s,
            unusable: self.unusable.clone(),
            points: QUANTILES
                .into_iter()
                .filter_map(|quantile| Some((quantile, Span(delay_ms(quantile)? as i64 * MS))))
                .collect(),
        })
    }
}

impl Fit {
    pub fn scenario(&self) -> String {
        let mut text = format!(
            "# Made by `simulate fit`. Add your own orders.timeout: an export does not show it.\n\
             description = \"The traffic of {} orders over {}\"\n\n[load]\nqps = {:?}\n",
            self.orders,
            humantime::format_duration(std::time::Duration::from_secs(self.span_s as u64)),
            self.qps,
        );
        // A small shop needs longer than ten minutes for enough orders to fall due.
        let minutes = (2000.0 / self.qps / 60.0).clamp(10.0, 7.0 * 24.0 * 60.0) as u64;
        text += &format!("duration = \"{minutes}m\"\n");
        if self.peak_qps > self.qps {
            text += &format!(
                "bursts = [{{ at = \"5m\", for = \"1m\", qps = {:?} }}]   # up to the busiest minute\n",
                four_digits(self.peak_qps - self.qps)
            );
        }
        text += &format!("\n[payment]\nnever = {:?}\n", four_digits(self.never));
        if !self.points.is_empty() {
            let points: Vec<String> =
                self.points.iter().map(|(share, delay)| format!("    [{share:?}, \"{delay}\"],\n")).collect();
            text += &format!("\n[payment.delay]\nkind = \"quantiles\"\npoints = [\n{}]\n", points.concat());
        }
        text
    }
}
