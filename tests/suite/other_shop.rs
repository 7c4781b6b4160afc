//! A service in memory, unlike the example: a form login, a token in a header, two calls to create an order,
//! a signed callback to pay it, numbers for statuses, errors inside a 200, and a sweep to close it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::{Form, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use md5::{Digest, Md5};
use serde_json::{Value, json};

pub const PASSWORD: &str = "p&ss \"word\"";
const TIMEOUT: Duration = Duration::from_secs(1);

pub const SCENARIO: &str = r#"
strategies = ["http"]
load = { qps = 200, duration = "4s", drain = "2s" }
orders.timeout = "1s"
payment.delay = { kind = "uniform" }

[http]
users = 3
poll = "50ms"
headers.Authorization = "Bearer {token}"
statuses = { unpaid = 0, paid = [1, 2], closed = 4 }
login = { path = "/login", form = { name = "buyer{user}", password = "{env.SHOP_PASSWORD}" }, ok.code = 200, extract.token = "header:X-Token" }
status = { path = "/order", query.no = "{no}", ok.code = 200, extract.status = "data.0.state" }
stock = { path = "/stock", extract.stock = "data" }

[[http.create]]
path = "/cart"
ok.code = 200
extract.cart = "data.cart"

[[http.create]]
path = "/order"
json = { cart = "{cart}" }
ok.code = 200
extract.no = "data.no"

[http.pay]
path = "/notify"
form = { no = "{no}", amount = 1 }
sign = { with = "md5", secret = "{env.SHOP_PASSWORD}", into = "sign" }
ok.code = 200
"#;

#[derive(Clone, Copy, Default)]
pub struct Flaws {
    /// The sweep picks its orders, and closes them this much later whatever they have become.
    pub race: Option<Duration>,
    pub early: bool,
    pub forgetful: bool,
    pub double_release: bool,
    /// Every seventh payment works, but is not answered in time.
    pub slow_replies: bool,
    /// It takes no payment after the first.
    pub stubborn: bool,
}

#[derive(Default)]
pub struct Books {
    pub orders: Vec<(Instant, u8)>,
    stock: i64,
    flaws: Flaws,
}

type Shop = State<Arc<Mutex<Books>>>;
type Fields = HashMap<String, String>;

fn reply(data: Option<Value>) -> Json<Value> {
    Json(data.map_or(
        json!({ "code": 500, "message": "no such luck" }),
        |data| json!({ "code": 200, "data": data }),
    ))
}

/// Order numbers are hostile to URLs and templates.
const PREFIX: &str = "a/b&c={token} #";

fn index(fields: &Fields) -> Option<usize> {
    fields.get("no")?.strip_prefix(PREFIX)?.parse().ok()
}

async fn login(Form(fields): Form<Fields>) -> ([(&'static str, String); 1], Json<Value>) {
    (
        [("x-token", format!("token-of-{}", fields["name"]))],
        reply((fields["password"] == PASSWORD).then(|| json!({}))),
    )
}

async fn create(State(books): Shop, headers: HeaderMap, Json(body): Json<Value>) -> Json<Value> {
    let mut books = books.lock().unwrap();
    let allowed =
        headers["authorization"].as_bytes().starts_with(b"Bearer token-of-buyer") && body["cart"] == 7;
    reply(allowed.then(|| {
        books.orders.push((Instant::now(), 0));
        books.stock -= 1;
        json!({ "no": format!("{PREFIX}{}", books.orders.len() - 1) })
    }))
}

async fn notify(State(books): Shop, Form(fields): Form<Fields>) -> Json<Value> {
    let signed =
        fields["sign"] == hex::encode(Md5::digest(format!("amount=1&no={}&key={PASSWORD}", fields["no"])));
    let paid = index(&fields).filter(|&index| {
        let mut books = books.lock().unwrap();
        let willing = signed && (index == 0 || !books.flaws.stubborn);
        let state = &mut books.orders[index].1;
        let takes = willing && *state == 0;
        *state += u8::from(takes);
        takes
    });
    if books.lock().unwrap().flaws.slow_replies && paid.is_some_and(|index| index % 7 == 6) {
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    reply(paid.map(|_| json!({})))
}

async fn sweep(books: Arc<Mutex<Books>>, flaws: Flaws) {
    let mut beat = tokio::time::interval(Duration::from_millis(500));
    loop {
        beat.tick().await;
        let is_due = |&(index, &(created, state)): &(usize, &(Instant, u8))| {
            state == 0
                && created.elapsed() >= TIMEOUT / if flaws.early { 2 } else { 1 }
                && !(flaws.forgetful && index % 20 == 19)
        };
        let due: Vec<usize> =
            books.lock().unwrap().orders.iter().enumerate().filter(is_due).map(|(index, _)| index).collect();
        tokio::time::sleep(flaws.race.unwrap_or_default()).await;
        let mut books = books.lock().unwrap();
        for index in due {
            if flaws.race.is_some() || books.orders[index].1 == 0 {
                books.orders[index].1 = 4;
                books.stock += 1 + i64::from(flaws.double_release && index % 10 == 0);
            }
        }
    }
}

pub struct OtherShop {
    pub url: String,
    pub books: Arc<Mutex<Books>>,
    _runtime: tokio::runtime::Runtime,
}

impl OtherShop {
    pub fn start(flaws: Flaws) -> Self {
        let (runtime, books) = (
            tokio::runtime::Runtime::new().unwrap(),
            Arc::new(Mutex::new(Books { flaws, ..Books::default() })),
        );
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let status = async |State(books): Shop, Query(fields): Query<Fields>| {
            reply(index(&fields).map(|index| json!([{ "state": books.lock().unwrap().orders[index].1 }])))
        };
        let routes = Router::new()
            .route("/login", post(login))
            .route("/moved", post(async || (StatusCode::TEMPORARY_REDIRECT, [("location", "/login")])))
            .route("/cart", post(async || reply(Some(json!({ "cart": 7 })))))
            .route("/order", post(create).get(status))
            .route("/notify", post(notify))
            .route("/stock", get(async |State(books): Shop| reply(Some(books.lock().unwrap().stock.into()))));
        runtime.spawn(axum::serve(listener, routes.with_state(books.clone())).into_future());
        runtime.spawn(sweep(books.clone(), flaws));
        Self { url, books, _runtime: runtime }
    }
}
