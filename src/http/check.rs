//! What can be known to be wrong with `[http]` before anything is sent.

use std::collections::BTreeMap;

use toml::{Table, Value};
use url::Url;

use super::template::pieces;
use crate::names;
use crate::scenario::http::{Call, Http};
use crate::scenario::{Invalid, Scenario, Schedule, flattened, require};
use crate::time::{MS, SECOND};

/// Each is a task that waits for its deadline.
const MOST_ORDERS: f64 = 2e6;
const MOST_USERS: usize = 10_000;
const SECRET_WORDS: [&str; 9] =
    ["password", "passwd", "pwd", "pass", "secret", "token", "authorization", "cookie", "key"];

/// Each user's own values.
pub fn users(http: &Http) -> Option<Vec<Table>> {
    let users = match &http.users {
        &Value::Integer(count) => vec![Table::new(); usize::try_from(count).ok()?.min(MOST_USERS + 1)],
        listed => listed.as_array()?.iter().map(|user| user.as_table().cloned()).collect::<Option<_>>()?,
    };
    (1..=MOST_USERS).contains(&users.len()).then_some(users)
}

/// Returns the secrets that it names, by their names in templates.
pub fn check(settings: &Scenario) -> Result<BTreeMap<String, String>, Invalid> {
    let http = settings.http.as_ref().ok_or_else(|| {
        Invalid::new("strategies", "`http` needs an [http] section; docs/http.md describes it")
    })?;
    check_limits(settings, http)?;
    let mut scope =
        Scope { known: ["user", "now", "now_ms"].map(String::from).into(), secrets: BTreeMap::new() };
    let users = users(http).ok_or_else(|| {
        Invalid::new("http.users", format!("needs a count or a list of tables, of 1 to {MOST_USERS}"))
    })?;
    users.iter().try_for_each(|user| scope.value("http.users", &user.clone().into()))?;
    require(
        users.iter().all(|user| user.keys().eq(users[0].keys())),
        "http.users",
        "every user needs the same keys",
    )?;
    scope.known.extend(users[0].keys().cloned());

    http.login.iter().try_for_each(|login| scope.call("http.login", login))?;
    scope.value("http.headers", &Value::try_from(&http.headers).expect("headers are a table"))?;
    if let Some(stock) = &http.stock {
        scope.call("http.stock", stock)?;
        require(
            stock.extract.contains_key("stock"),
            "http.stock",
            "must extract `stock`, as in extract.stock = \"data.available\"",
        )?;
    }
    scope.known.extend(["order", "request"].map(String::from));
    require(!http.create.is_empty(), "http.create", "is missing")?;
    http.create
        .iter()
        .enumerate()
        .try_for_each(|(index, call)| scope.call(&format!("http.create.{index}"), call))?;
    let before_paying = scope.known.clone();
    scope.call("http.pay", &http.pay)?;
    scope.known = before_paying;

    if let Some(sql) = &http.sql {
        require(
            scope.known.iter().any(|name| name == "id"),
            "http.sql",
            "needs http.create to extract `id`",
        )?;
        require(
            sql.matches("{ids}").count() == 1,
            "http.sql",
            "needs `{ids}` once, as in WHERE id IN ({ids})",
        )?;
    } else {
        scope.call("http.status", &http.status)?;
        let extracts = |name| http.status.extract.contains_key(name);
        require(
            extracts("status"),
            "http.status",
            "must extract `status`, as in extract.status = \"data.state\"",
        )?;
        require(
            extracts("created_at") == extracts("closed_at"),
            "http.status.extract",
            "`closed_at` and `created_at` go together, so that only the service's own clock is used",
        )?;
    }
    Ok(scope.secrets)
}

fn check_limits(settings: &Scenario, http: &Http) -> Result<(), Invalid> {
    let plain = Url::parse(http.url.trim()).is_ok_and(|url| {
        ["http", "https"].contains(&url.scheme())
            && url.query().is_none()
            && url.fragment().is_none()
            && !http.url.contains(['@', '{'])
    });
    require(plain, "http.url", "must look like http://host:port, with no credentials, query or placeholder")?;
    require((1..=10_000).contains(&http.connections), "http.connections", "must be 1 to 10,000")?;
    require(http.reads_per_s > 0, "http.reads_per_s", "must be above zero")?;
    require(http.stock_per_order > 0, "http.stock_per_order", "must be above zero")?;
    require(http.poll.0 >= MS, "http.poll", "must be at least a millisecond")?;
    require(
        (MS..=300 * SECOND).contains(&http.request_timeout.0),
        "http.request_timeout",
        "must be 1ms to 5m",
    )?;

    let schedule = Schedule::of(settings);
    require(
        schedule.timeouts.len() == 1,
        "orders.timeout",
        "must be the one timeout that your service uses",
    )?;
    require(
        settings.orders_within(schedule.duration - schedule.start) <= MOST_ORDERS,
        "load.qps",
        "`http` is limited to two million orders",
    )?;
    // They would describe a shop of ours, and so be ignored.
    let mut plain = settings.traffic();
    plain.orders.repeat_share = Default::default();
    let own = ["http", "thresholds", "strategies", "description", "db.kind", "faults"];
    let ignored = plain
        .differences(settings)
        .into_iter()
        .find(|difference| !own.iter().any(|key| difference.key.starts_with(key)));
    ignored.map_or(Ok(()), |ignored| {
        Err(Invalid::new(
            ignored.key,
            "does not apply to `http`: your service decides that; for faults see --fault-command",
        ))
    })
}

struct Scope {
    known: Vec<String>,
    secrets: BTreeMap<String, String>,
}

impl Scope {
    fn call(&mut self, key: &str, call: &Call) -> Result<(), Invalid> {
        require(
            call.path.starts_with('/'),
            &format!("{key}.path"),
            "must start with /, and is added to http.url",
        )?;
        require(call.json.is_none() || call.form.is_none(), key, "has both json and form")?;
        let templates = Call { ok: Table::new(), extract: BTreeMap::new(), ..call.clone() };
        let before = self.known.len();
        if let Some(sign) = &call.sign {
            require(
                !sign.into.is_empty() && !sign.secret.is_empty(),
                &format!("{key}.sign"),
                "needs `secret` and `into`",
            )?;
            self.known.extend(["body", "fields", "secret"].map(String::from));
        }
        self.value(key, &Value::try_from(templates).expect("a call is a table"))?;
        self.known.truncate(before);
        self.known.extend(call.extract.keys().cloned());
        Ok(())
    }

    fn value(&mut self, key: &str, value: &Value) -> Result<(), Invalid> {
        match value {
            Value::Table(table) => flattened(table)
                .into_iter()
                .try_for_each(|(inner, value)| self.value(&format!("{key}.{inner}"), value)),
            Value::Array(items) => items.iter().try_for_each(|item| self.value(key, item)),
            Value::String(text) => self.template(key, text),
            Value::Integer(number) => self.template(key, &number.to_string()),
            _ => Ok(()),
        }
    }

    fn template(&mut self, key: &str, text: &str) -> Result<(), Invalid> {
        let field = names::normalize(key.rsplit('.').next().unwrap_or_default());
        let is_written_out = SECRET_WORDS.iter().any(|word| field.ends_with(word)) && !text.contains('{');
        require(
            !is_written_out,
            key,
            "would be saved with the result: put it in an environment variable, and write \"{env.NAME}\"",
        )?;
        for piece in pieces(text) {
            let Some(name) = piece.map_err(|error| Invalid::new(key, error.to_string()))?.1 else { continue };
            if let Some(variable) = name.strip_prefix("env.") {
                let secret = std::env::var(variable).ok().filter(|secret| !secret.is_empty());
                self.secrets.insert(
                    name.into(),
                    secret.ok_or_else(|| {
                        Invalid::new(key, format!("the environment variable {variable} is not set"))
                    })?,
                );
            } else {
                let known: Vec<&str> = self.known.iter().map(String::as_str).collect();
                require(known.contains(&name), key, names::unknown("value", name, &known))?;
            }
        }
        Ok(())
    }
}
