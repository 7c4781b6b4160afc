//! A scenario's rows, and what each needs in order to run.

use crate::model::profile::Profile;
use crate::ports::db::Schema;
use crate::scenario::http::HTTP;
use crate::scenario::{
    Fault, FaultKind, Handoff, Invalid, OnError, RowSpec, Scenario, Schedule, Server, require,
};
use crate::strategy::{self, TimerStore};
use crate::time::{MS, Micros, SECOND};
use crate::{gate, http};

pub fn strategy_names() -> Vec<&'static str> {
    [strategy::names(), vec![HTTP]].concat()
}

/// The rows, with every name in them checked and only the faults that can touch them.
pub fn plan(scenario: &Scenario, added: &[Fault]) -> Result<Vec<RowSpec>, Invalid> {
    let mut rows = scenario.rows(&strategy_names())?;
    if scenario.http.is_some() && scenario.strategies == ["all"] {
        return Err(Invalid::new("http", "is not used unless `http` is named: add strategies = [\"http\"]"));
    }
    for row in &rows {
        let mut faults = row.settings.faults.iter().chain(added);
        if faults.any(|fault| row.is_http() || fault.kind == FaultKind::Command) {
            return Err(Invalid::new(
                "faults",
                "your own service gets faults only from --fault-command, and only it does",
            ));
        }
        if row.is_http() {
            http::check(&row.settings)?;
        }
    }
    let of_variants = scenario
        .variant
        .iter()
        .enumerate()
        .map(|(index, variant)| (format!("variant.{index}."), &variant.thresholds));
    for (prefix, thresholds) in [(String::new(), &scenario.thresholds)].into_iter().chain(of_variants) {
        for (index, threshold) in thresholds.iter().enumerate() {
            rows.iter()
                .try_for_each(|row| gate::check_threshold(&row.settings, threshold))
                .map_err(|message| Invalid::new(format!("{prefix}thresholds.{index}"), message))?;
        }
    }

    // A sweep over faults asks for each wherever it applies.
    let is_void = |row: &RowSpec| {
        let faults = &row.settings.faults;
        row.swept.iter().any(|swept| swept.key == "faults")
            && !faults.is_empty()
            && !faults.iter().any(|fault| applies(fault, row))
    };
    if !rows.iter().all(|row| is_void(row) || row.settings.faults.is_empty()) {
        rows.retain(|row| !is_void(row));
    }
    for row in &mut rows {
        row.settings.faults.extend(added);
        row.settings.check_limits().map_err(|invalid| Invalid::new("--fault", invalid.message))?;
    }
    for fault in rows.iter().flat_map(|row| &row.settings.faults) {
        if !rows.iter().any(|row| applies(fault, row) && row.settings.faults.contains(fault)) {
            let key = if added.contains(fault) { "--fault" } else { "faults" };
            return Err(Invalid::new(
                key,
                format!("`{fault}` would touch nothing: no selected strategy uses {}", fault.target.name()),
            ));
        }
    }
    for row in &mut rows {
        row.settings.faults =
            row.settings.faults.iter().copied().filter(|fault| applies(fault, row)).collect();
    }
    for row in &rows {
        Profile::load(&row.settings.model.profile)
            .map_err(|error| Invalid::new("model.profile", format!("{error:#}")))?;
    }
    rows.iter().filter(|row| !row.is_http()).try_for_each(check_polls)?;
    for row in rows.iter().filter(|row| row.named) {
        objection(row).map_or(Ok(()), |reason| {
            Err(Invalid::new("orders.timeout", format!("in `{}`, {reason}", row.label)))
        })?;
    }
    Ok(rows)
}

/// A poll takes the model time even when it finds nothing.
fn check_polls(spec: &RowSpec) -> Result<(), Invalid> {
    const MOST_POLLS: Micros = 1_000_000_000;
    let (settings, schedule, store) = (&spec.settings, Schedule::of(&spec.settings), store_of(spec));
    let close = &settings.close;
    let requeues = close.on_error == OnError::Requeue && close.poison_share.0 > 0.0;
    let periods = [
        ("scan.interval", (store == TimerStore::Table).then_some(settings.scan.interval.0)),
        ("close.backstop", close.backstop.map(|interval| interval.0)),
        ("redis-zset.poll", (store == TimerStore::RedisSet).then_some(settings.redis_zset.poll.0)),
        ("redis.hz", (store == TimerStore::RedisKeys).then_some(SECOND / Micros::from(settings.redis.hz))),
        ("close.on_error", requeues.then_some(MS)),
    ];
    periods.into_iter().try_for_each(|(key, period)| {
        let polls = period.map_or(0, |period| (schedule.horizon - schedule.start) / period)
            * Micros::from(close.instances);
        let message = format!(
            "`{}` could poll {polls} times, past the limit of a billion; poll less often, or shorten the run",
            spec.label
        );
        require(polls <= MOST_POLLS, key, message)
    })
}

/// Why the row's server cannot keep its timers, on either engine.
pub fn objection(spec: &RowSpec) -> Option<String> {
    (!spec.is_http()).then(|| (strategy::definition(spec.strategy).objection)(&spec.settings))?
}

fn applies(fault: &Fault, spec: &RowSpec) -> bool {
    fault.target.server().is_none_or(|server| servers_of(spec).contains(&server))
}

pub fn store_of(spec: &RowSpec) -> TimerStore {
    strategy::definition(spec.strategy).store
}

pub fn servers_of(spec: &RowSpec) -> Vec<Server> {
    let is_used = |server: &Server| {
        *server == Server::Db
            || Some(*server) == store_of(spec).server()
            || (*server == Server::Redis && spec.settings.orders.dedupe.uses_redis())
    };
    Server::ALL.iter().copied().filter(is_used).collect()
}

/// Each strategy gets the index it needs and no other.
pub fn schema_of(spec: &RowSpec) -> Schema {
    let (settings, has_timers) = (&spec.settings, store_of(spec) != TimerStore::Table);
    Schema {
        history: spec.shard.part_of(settings.orders.history),
        deadline_index: (!has_timers || settings.close.backstop.is_some()) && settings.scan.index,
        outbox: has_timers && settings.orders.handoff == Handoff::Outbox,
    }
}
