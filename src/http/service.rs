//! The four things done to a user's service: log in, create, pay and read.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until};

use super::check::{check, users};
use super::client::{Client, Failure};
use super::reply::is_among;
use super::sql::Sql;
use super::template::{Values, fill_fields, text_of};
use crate::ports::db::Status;
use crate::scenario::Scenario;
use crate::scenario::http::Http;
use crate::time::{MS, Micros, SECOND};
use crate::timestamps::{self, Cell as Time};

/// What one read says of an order.
#[derive(Clone, Copy)]
pub struct Seen {
    pub status: Status,
    /// How long after its creation it was closed, if the service's own clock says so to the millisecond.
    pub closed_after: Option<Micros>,
    /// It is closed, and has no close time where one was promised.
    pub lacks_time: bool,
}

pub struct Service {
    pub settings: Http,
    pub sql: Option<Rc<Sql>>,
    client: Client,
    users: Vec<Rc<Values>>,
    /// Makes each `{request}` unique across runs.
    run: u32,
    next_read: Cell<Instant>,
    /// Its times have been seen to be finer than seconds.
    has_fractions: Cell<bool>,
}

impl Service {
    pub fn new(settings: &Scenario, sql: Option<Rc<Sql>>) -> Result<Self> {
        let (secrets, http) = (check(settings)?, settings.http.clone().unwrap_or_default());
        let mut shared = Values::default();
        secrets.iter().for_each(|(name, secret)| shared.set(name.as_str(), secret.as_str()));
        let (shared, mut pool) = (Rc::new(shared), Vec::new());
        for (own, number) in users(&http).unwrap_or_default().iter().zip(1..) {
            let mut user = Values::within(&shared);
            user.set("user", number);
            fill_fields(own, &user)?.into_iter().for_each(|(name, value)| user.set(name, value));
            pool.push(Rc::new(user));
        }
        Ok(Self {
            client: Client::new(&http, &secrets)?,
            settings: http,
            sql,
            users: pool,
            run: rand::random(),
            next_read: Cell::new(Instant::now()),
            has_fractions: Cell::new(false),
        })
    }

    /// Takes one order through each step. Returns all that was said, and that order or why it failed.
    pub async fn rehearse(&mut self) -> (String, Result<Values, Failure>) {
        self.client.transcript.replace(Some(String::new()));
        let outcome = self.one_order().await;
        (self.client.transcript.take().unwrap_or_default(), outcome)
    }

    async fn one_order(&mut self) -> Result<Values, Failure> {
        self.users[0] = self.logged_in(&self.users[0]).await?;
        self.stock().await?;
        let order = self.create_as(&self.users[0], u32::MAX.into()).await?;
        if self.read(&order).await?.status != Status::Unpaid {
            return Err(Failure::Refused(
                "http.status: a new order was not unpaid; see http.statuses".into(),
            ));
        }
        self.pay(&order).await?;
        for wait_ms in
            [0, 100, 400, 1500, 3000, 5000].into_iter().take(if self.settings.pays_later { 6 } else { 1 })
        {
            sleep(Duration::from_millis(wait_ms)).await;
            if self.read(&order).await?.status == Status::Paid {
                return Ok(order);
            }
        }
        Err(Failure::Refused("http.pay: the reply was a success, but the order is not paid; see http.pay.ok, http.statuses and http.pays_later".into()))
    }

    /// All but the first, whom the rehearsal logged in.
    pub async fn log_in_the_rest(&mut self) -> Result<(), Failure> {
        let rest: Vec<_> =
            stream::iter(&self.users[1..]).map(|user| self.logged_in(user)).buffered(8).try_collect().await?;
        self.users.splice(1.., rest);
        Ok(())
    }

    async fn logged_in(&self, user: &Rc<Values>) -> Result<Rc<Values>, Failure> {
        let mut session = Values::within(user);
        if let Some(login) = &self.settings.login {
            self.client.call("login", login, &mut session).await?;
        }
        Ok(Rc::new(session))
    }

    pub async fn create(&self, number: u32) -> Result<Values, Failure> {
        self.create_as(&self.users[number as usize % self.users.len()], number.into()).await
    }

    async fn create_as(&self, user: &Rc<Values>, number: u64) -> Result<Values, Failure> {
        let mut order = Values::within(user);
        order.set("order", number);
        order.set("request", format!("sim{:08x}{number:08x}", self.run));
        for (index, call) in self.settings.create.iter().enumerate() {
            self.client.call("create", call, &mut order).await.map_err(|failure| match failure {
                // An earlier call may already have taken stock.
                failure if index > 0 => Failure::Unknown(format!("{failure} (call {})", index + 1)),
                failure => failure,
            })?;
        }
        Ok(order)
    }

    pub async fn pay(&self, order: &Values) -> Result<(), Failure> {
        self.client.call("pay", &self.settings.pay, &mut order.clone()).await
    }

    /// Waits for a turn, so that reads stay within `reads_per_s`. A query reads many orders at once, and needs none.
    pub async fn turn_to_read(&self) {
        if self.sql.is_none() {
            // A timer is late by up to a millisecond or two, which must not lower the rate.
            let turn = self.next_read.get().max(Instant::now() - Duration::from_millis(5));
            self.next_read.set(turn + Duration::from_secs(1) / self.settings.reads_per_s);
            if turn > Instant::now() {
                sleep_until(turn).await;
            }
        }
    }

    pub fn tells_close_time(&self) -> bool {
        self.has_fractions.get()
    }

    pub async fn read(&self, order: &Values) -> Result<Seen, Failure> {
        let mut found = order.clone();
        match &self.sql {
            Some(sql) => sql.read(&mut found).await?,
            None => self.client.call("status", &self.settings.status, &mut found).await?,
        }
        let (value, statuses) = (found.get("status").unwrap_or(&Value::Null), &self.settings.statuses);
        let known = [
            (Status::Unpaid, &statuses.unpaid),
            (Status::Paid, &statuses.paid),
            (Status::Closed, &statuses.closed),
        ];
        let (status, _) = known.into_iter().find(|(_, values)| is_among(value, values)).ok_or_else(|| {
            Failure::Refused(format!(
                "http.statuses does not list the status {}",
                value.to_string().chars().take(40).collect::<String>()
            ))
        })?;

        let time = |name: &str| match found.get(name).map(|value| timestamps::read(text_of(value).as_bytes()))
        {
            Some(Time::Time([Some(at), other])) if other.is_none_or(|other| other == at) => Ok(at * MS),
            _ => Err(Failure::Refused(format!("http.status: `{name}` is missing or not a time"))),
        };
        let promises_times = self.sql.is_some() || self.settings.status.extract.contains_key("created_at");
        let created = promises_times.then(|| time("created_at")).transpose()?;
        self.has_fractions.update(|known| known || created.is_some_and(|created| created % SECOND != 0));
        let closed = created.filter(|_| status == Status::Closed).map(|_| time("closed_at").ok());
        // Polling is finer than whole seconds.
        let precise = closed.flatten().filter(|closed| self.tells_close_time() && closed % SECOND != 0);
        Ok(Seen {
            status,
            closed_after: precise.zip(created).map(|(closed, created)| closed - created),
            lacks_time: closed == Some(None),
        })
    }

    pub async fn stock(&self) -> Result<Option<i64>, Failure> {
        let Some(probe) = &self.settings.stock else { return Ok(None) };
        let mut found = Values::within(&self.users[0]);
        self.client.call("stock", probe, &mut found).await?;
        let stock = found.get("stock").and_then(|stock| text_of(stock).parse::<f64>().ok());
        stock
            .map(|stock| Some(stock as i64))
            .ok_or_else(|| Failure::Refused("http.stock: `stock` is not a number".into()))
    }
}
