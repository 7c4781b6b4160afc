//! A small shop on PostgreSQL and RabbitMQ, to try the strategy `http` on. `docs/http.md` walks through it.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use clap::{Parser, ValueEnum};
use futures::StreamExt;
use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection};
use serde_json::{Value, json};
use sqlx::PgPool;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Guard {
    /// Close only if the order is still unpaid, in one statement
    Safe,
    /// Read the status, then close whatever it has become
    Racy,
}

#[derive(Parser)]
struct Settings {
    #[arg(long, value_enum, default_value = "safe")]
    guard: Guard,
    #[arg(long, default_value = "127.0.0.1:8080")]
    listen: String,
    #[arg(long, default_value = "5s")]
    timeout: humantime::Duration,
    #[arg(
        long,
        env = "SHOP_DB_URL",
        hide_env_values = true,
        default_value = "postgres://simulate:simulate@127.0.0.1/simulate"
    )]
    db_url: String,
    #[arg(
        long,
        env = "SHOP_AMQP_URL",
        hide_env_values = true,
        default_value = "amqp://simulate:simulate@127.0.0.1/%2f"
    )]
    amqp_url: String,
}

struct Shop {
    settings: Settings,
    db: PgPool,
    publisher: Channel,
    waiting_queue: String,
}

const DUE_QUEUE: &str = "shop.due";
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS shop_orders (
        id bigserial PRIMARY KEY, status text NOT NULL DEFAULT 'unpaid',
        created_at timestamptz NOT NULL DEFAULT clock_timestamp(), closed_at timestamptz);
    CREATE TABLE IF NOT EXISTS shop_stock_moves (order_id bigint NOT NULL, change integer NOT NULL)";

type Reply = Result<Json<Value>, StatusCode>;

fn failed(error: impl std::fmt::Display) -> StatusCode {
    eprintln!("{error}");
    StatusCode::INTERNAL_SERVER_ERROR
}

async fn create(State(shop): State<Arc<Shop>>) -> Reply {
    let insert = "WITH new AS (INSERT INTO shop_orders DEFAULT VALUES RETURNING id)
        INSERT INTO shop_stock_moves SELECT id, -1 FROM new RETURNING order_id";
    let id: i64 = sqlx::query_scalar(insert).fetch_one(&shop.db).await.map_err(failed)?;
    let (queue, persistent) =
        (shop.waiting_queue.as_str().into(), BasicProperties::default().with_delivery_mode(2));
    let confirm = shop
        .publisher
        .basic_publish("".into(), queue, Default::default(), id.to_string().as_bytes(), persistent)
        .await;
    confirm.map_err(failed)?.await.map_err(failed)?;
    Ok(Json(json!({ "id": id })))
}

async fn pay(State(shop): State<Arc<Shop>>, Path(id): Path<i64>) -> Reply {
    let update =
        sqlx::query("UPDATE shop_orders SET status = 'paid' WHERE id = $1 AND status = 'unpaid'").bind(id);
    match update.execute(&shop.db).await.map_err(failed)?.rows_affected() {
        0 => Err(StatusCode::CONFLICT),
        _ => Ok(Json(json!({ "status": "paid" }))),
    }
}

async fn status(State(shop): State<Arc<Shop>>, Path(id): Path<i64>) -> Reply {
    let read =
        sqlx::query_as("SELECT status, created_at::text, closed_at::text FROM shop_orders WHERE id = $1")
            .bind(id);
    let (status, created_at, closed_at): (String, String, Option<String>) =
        read.fetch_optional(&shop.db).await.map_err(failed)?.ok_or(StatusCode::NOT_FOUND)?;
    Ok(Json(json!({ "status": status, "created_at": created_at, "closed_at": closed_at })))
}

async fn stock(State(shop): State<Arc<Shop>>) -> Reply {
    let moved: i64 = sqlx::query_scalar("SELECT coalesce(sum(change), 0) FROM shop_stock_moves")
        .fetch_one(&shop.db)
        .await
        .map_err(failed)?;
    Ok(Json(json!({ "available": 10_000_000 + moved })))
}

async fn close(shop: &Shop, id: i64) -> sqlx::Result<()> {
    let racy = shop.settings.guard == Guard::Racy;
    if racy
        && sqlx::query("SELECT FROM shop_orders WHERE id = $1 AND status = 'unpaid'")
            .bind(id)
            .fetch_optional(&shop.db)
            .await?
            .is_none()
    {
        return Ok(());
    }
    let update = "WITH closed AS (
            UPDATE shop_orders SET status = 'closed', closed_at = clock_timestamp() WHERE id = $1 AND ($2 OR status = 'unpaid') RETURNING id)
        INSERT INTO shop_stock_moves SELECT id, 1 FROM closed";
    sqlx::query(update).bind(id).bind(racy).execute(&shop.db).await.map(drop)
}

async fn consume(shop: &Shop, channel: Channel) -> anyhow::Result<()> {
    channel.basic_qos(64, Default::default()).await?;
    let mut deliveries =
        channel.basic_consume(DUE_QUEUE.into(), "".into(), Default::default(), FieldTable::default()).await?;
    while let Some(delivery) = deliveries.next().await.transpose()? {
        close(shop, str::from_utf8(&delivery.data)?.parse()?).await?;
        delivery.ack(Default::default()).await?;
    }
    anyhow::bail!("the broker cancelled the consumer")
}

/// Closes the orders whose message was never sent, because the shop died just after their commit.
async fn backstop(shop: &Shop) -> anyhow::Result<()> {
    loop {
        tokio::time::sleep(Duration::from_secs(5)).await;
        let overdue = "SELECT id FROM shop_orders WHERE status = 'unpaid' AND created_at < now() - ($1 + 5) * interval '1 second'";
        for id in
            sqlx::query_scalar(overdue).bind(shop.settings.timeout.as_secs_f64()).fetch_all(&shop.db).await?
        {
            close(shop, id).await?;
        }
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let settings = Settings::parse();
    let db =
        sqlx::postgres::PgPoolOptions::new().test_before_acquire(false).connect(&settings.db_url).await?;
    sqlx::raw_sql(TABLES).execute(&db).await?;

    let connect = || Connection::connect(&settings.amqp_url, Default::default());
    let (publishing, consuming) = (connect().await?, connect().await?);
    let (publisher, ttl_ms) = (publishing.create_channel().await?, settings.timeout.as_millis() as i64);
    let (waiting_queue, mut expiry) = (format!("shop.wait.{ttl_ms}"), FieldTable::default());
    expiry.insert("x-message-ttl".into(), AMQPValue::LongLongInt(ttl_ms));
    expiry.insert("x-dead-letter-exchange".into(), AMQPValue::LongString("".into()));
    expiry.insert("x-dead-letter-routing-key".into(), AMQPValue::LongString(DUE_QUEUE.into()));
    for (queue, arguments) in [(DUE_QUEUE, FieldTable::default()), (&waiting_queue, expiry)] {
        publisher
            .queue_declare(
                queue.into(),
                QueueDeclareOptions { durable: true, ..Default::default() },
                arguments,
            )
            .await?;
    }
    publisher.confirm_select(Default::default()).await?;

    let listener = tokio::net::TcpListener::bind(&settings.listen).await?;
    println!("listening on http://{}", listener.local_addr()?);
    let shop = Arc::new(Shop { settings, db, publisher, waiting_queue });
    let routes = Router::new()
        .route("/orders", post(create))
        .route("/orders/{id}", get(status))
        .route("/orders/{id}/payment", post(pay))
        .route("/stock", get(stock));
    let serve = async { Ok(axum::serve(listener, routes.with_state(shop.clone())).await?) };
    tokio::try_join!(serve, consume(&shop, consuming.create_channel().await?), backstop(&shop)).map(drop)
}
