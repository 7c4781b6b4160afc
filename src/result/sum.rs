//! One row from the parts that shards measured, each of some of its orders.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::{
    Causes, CheckoutTimes, Cost, DbLoad, Distribution, Figures, HarnessError, Interval, Latency,
    LatencyTally, Load, Orders, Outage, Row, Timeline, TimeoutFigures, Violation, Violations, WITNESSES,
    Witness,
};

/// Builds a struct whose listed fields are sums over the parts.
macro_rules! summed {
    ($parts:expr, $name:ident { $($field:ident),+ $(; $($rest:tt)*)? }) => {
        $name { $($field: $parts.map(|part| part.$field).sum(),)+ $($($rest)*)? }
    };
}

fn most(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(f64::MIN, f64::max)
}

/// Takes at least one part.
pub fn of_rows(parts: &[&Row]) -> Result<Row> {
    let first = parts[0];
    let skip = |row: &Row| row.skipped_ahead_to_s;
    ensure!(parts.iter().all(|part| skip(part) == skip(first)), "only some shards had --skip-ahead");
    ensure!(
        parts.iter().all(|part| part.settings == first.settings),
        "the shards of `{}` have other settings",
        first.label
    );
    let mut latency = LatencyTally::default();
    parts.iter().for_each(|part| latency.add(&part.figures.latency_ms, &part.latency_us));
    let faults = outages(parts);

    let served = |row: &&&Row| row.figures.load.served.unwrap_or(1.0);
    let slowest = parts.iter().min_by(|a, b| served(a).total_cmp(&served(b))).unwrap_or(&first);
    let mut failed_requests: Vec<super::FailedRequests> = Vec::new();
    for failed in parts.iter().flat_map(|part| &part.failed_requests) {
        match failed_requests.iter_mut().find(|other| other.server == failed.server) {
            Some(other) => other.count += failed.count,
            None => failed_requests.push(failed.clone()),
        }
    }
    Ok(Row {
        partial: parts.iter().any(|part| part.partial),
        steady: parts.iter().all(|part| part.steady),
        part: None,
        shards: Some(parts.len() as u32),
        figures: figures(parts, latency.summary(), Outage::longest_recovery_ms(&faults))?,
        slowest_server: slowest.slowest_server,
        failed_requests,
        faults,
        witnesses: witnesses(parts),
        latency_us: latency.distribution,
        timeline: timeline(parts),
        ..first.clone()
    })
}

fn histogram<'a>(row: &'a Row, name: &str) -> Result<&'a Distribution> {
    let found = row.part.as_ref().and_then(|part| part.histograms.get(name));
    found.with_context(|| format!("a shard of `{}` is damaged: it has no histogram `{name}`", row.label))
}

fn latencies(
    rows: &[&Row],
    group: &str,
    of: fn(&Figures) -> &BTreeMap<String, TimeoutFigures>,
) -> Result<BTreeMap<String, TimeoutFigures>> {
    let mut tallies = BTreeMap::<&String, LatencyTally>::new();
    for row in rows {
        for (name, part) in of(&row.figures) {
            tallies
                .entry(name)
                .or_default()
                .add(&part.latency_ms, histogram(row, &format!("{group}.{name}"))?);
        }
    }
    Ok(tallies
        .into_iter()
        .map(|(name, tally)| (name.clone(), TimeoutFigures { latency_ms: tally.summary() }))
        .collect())
}

fn figures(rows: &[&Row], latency_ms: Latency, recovery_ms: Option<f64>) -> Result<Figures> {
    let (parts, first) = (|| rows.iter().map(|row| &row.figures), &rows[0].figures);
    let p99 = |name| -> Result<Option<f64>> {
        let mut all = Distribution::default();
        rows.iter().try_for_each(|row| histogram(row, name).map(|times| all.add(times)))?;
        Ok(all.p99_ms())
    };
    let violations = |of: fn(&Figures) -> &Violations| {
        let mut all = Violations::default();
        for &violation in Violation::ALL {
            all.set(violation, parts().map(|part| of(part).checked(violation)).sum());
        }
        all
    };
    let memory = parts().map(|part| part.timer_memory_bytes);
    let shares_memory = rows[0].part.as_ref().is_some_and(|part| part.shares_timer_server);
    Ok(Figures {
        orders: summed!(
            parts().map(|part| &part.orders),
            Orders {
                measured,
                failed,
                paid,
                paid_late,
                closed,
                refused,
                refunded,
                awaiting_callback,
                set_aside,
                unread
            }
        ),
        load: summed!(parts().map(|part| &part.load), Load {
            achieved_qps, peak_pending, table_rows;
            target_qps: first.load.target_qps,
            served: parts().filter_map(|part| part.load.served).reduce(f64::min),
        }),
        latency_ms,
        by_timeout: latencies(rows, "by_timeout", |figures| &figures.by_timeout)?,
        by_reminder: latencies(rows, "by_reminder", |figures| &figures.by_reminder)?,
        checkout_ms: CheckoutTimes { create_p99: p99("create")?, pay_p99: p99("pay")? },
        db: summed!(
            parts().map(|part| &part.db),
            DbLoad { statements_per_s, rows_read_per_s, rows_written_per_s, busy, peak_busy, cpu }
        ),
        timer_memory_bytes: if shares_memory { memory.max().flatten() } else { memory.sum() },
        violations: violations(|figures| &figures.violations),
        aimed_violations: violations(|figures| &figures.aimed_violations),
        unmeasured_violations: violations(|figures| &figures.unmeasured_violations),
        wrongly_cancelled_by: summed!(
            parts().map(|part| &part.wrongly_cancelled_by),
            Causes { overwritten, late_callback, lost_callback, early_close }
        ),
        grace_needed_ms: parts().filter_map(|part| part.grace_needed_ms).reduce(f64::max),
        recovery_ms,
        restart_loss: first.restart_loss,
        harness_ms: HarnessError {
            dispatch_p99: most(parts().map(|part| part.harness_ms.dispatch_p99)),
            clock_error: most(parts().map(|part| part.harness_ms.clock_error)),
            close_error: most(parts().map(|part| part.harness_ms.close_error)),
        },
        cost: summed!(parts().map(|part| &part.cost), Cost {
            orders, cpu_s;
            wall_s: most(parts().map(|part| part.cost.wall_s)),
        }),
    })
}

/// Each shard inflicts each fault on itself.
fn outages(rows: &[&Row]) -> Vec<Outage> {
    let outage = |(index, first): (usize, &Outage)| {
        let parts = || rows.iter().filter_map(|row| row.faults.get(index));
        let ended_s = most(parts().map(|part| part.ended_s));
        let recoveries: Option<Vec<f64>> =
            parts().map(|part| Some(part.recovery_ms? - 1e3 * (ended_s - part.ended_s))).collect();
        summed!(parts(), Outage {
            exposed, lost;
            fault: first.fault,
            began_s: -most(parts().map(|part| -part.began_s)),
            ended_s,
            back_s: most(parts().map(|part| part.back_s)),
            recovery_ms: recoveries.map(|times| most(times.into_iter())),
        })
    };
    rows[0].faults.iter().enumerate().map(outage).collect()
}

fn witnesses(rows: &[&Row]) -> Vec<Witness> {
    let kind = |witness: &Witness| (witness.violation, !witness.measured);
    let mut all: Vec<Witness> = rows.iter().flat_map(|row| row.witnesses.clone()).collect();
    all.sort_by_key(|witness| (kind(witness), witness.order));
    all.chunk_by(|a, b| kind(a) == kind(b))
        .flat_map(|same| same.iter().take(WITNESSES as usize))
        .cloned()
        .collect()
}

/// The shards' steps start together, and some go on for longer.
fn timeline(rows: &[&Row]) -> Timeline {
    let timelines = || rows.iter().map(|row| &row.timeline);
    let longest = timelines().max_by_key(|timeline| timeline.intervals.len()).unwrap_or(&rows[0].timeline);
    let interval = |(index, step): (usize, &Interval)| {
        let parts = || timelines().filter_map(|timeline| timeline.intervals.get(index));
        let mut latency_us = Distribution::with_digits(2);
        parts().for_each(|part| latency_us.add(&part.latency_us));
        summed!(parts(), Interval {
            overdue, db_busy, db_statements_per_s, db_rows_read_per_s, db_rows_written_per_s;
            start_s: step.start_s,
            latency_us,
        })
    };
    Timeline { intervals: longest.intervals.iter().enumerate().map(interval).collect(), ..*longest }
}
