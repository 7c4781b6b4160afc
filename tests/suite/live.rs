//! What only real servers and real time can show.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Child;
use std::thread::sleep;
use std::time::{Duration, Instant};

use libtest_mimic::Trial;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use ordersim::live::{Endpoint, block_on};
use ordersim::scenario::Product;
use sqlx::Connection;

use crate::command::{Finished, Workspace};
use crate::conformance::private_server;
use crate::{DB, MYSQL, Need, RABBITMQ, REDIS, ROCKETMQ, trials};

pub fn all() -> Vec<Trial> {
    trials![
        missing_servers_are_skipped_unless_named,
        an_unreachable_server_is_named_without_its_password,
        a_stalled_harness_is_inconclusive: [DB],
        metrics_show_a_closer_that_is_behind: [DB],
        private_servers_end_with_the_run: [DB, REDIS, RABBITMQ],
        an_interrupt_leaves_nothing_on_the_users_servers: [DB, REDIS, RABBITMQ],
        a_users_server_is_never_reconfigured: [DB, REDIS, RABBITMQ],
        a_users_mysql_and_rocketmq_are_checked_and_left_clean: [MYSQL, ROCKETMQ, Need::Time],
        dlx_holds_ten_thousand_orders_a_second: [DB, RABBITMQ, Need::Time],
    ]
}

fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
}

/// Starts a run and returns a second into its measured orders.
pub fn spawn_measuring(workspace: &Workspace, arguments: &str) -> Child {
    let mut child = workspace.spawn(arguments);
    await_measuring(&mut child);
    sleep(Duration::from_secs(1));
    child
}

pub fn await_measuring(child: &mut Child) {
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("measuring")), "the run never started");
}

pub fn finish(child: Child) -> Finished {
    child.wait_with_output().unwrap().into()
}

fn missing_servers_are_skipped_unless_named() {
    let workspace = Workspace::new();
    let bare = |arguments| {
        Finished::from(
            workspace
                .command(arguments)
                .env("SIMULATE_SERVER_PATH", workspace.path("none"))
                .output()
                .unwrap(),
        )
    };
    bare("--live").exits(4).says("8 skipped").says("scripts/install-servers");
    bare("--live --strategy scan").exits(1).says("PostgreSQL is not installed");
    bare("servers").exits(0).says("missing").says("--amqp-url");
    bare("--qps 1").exits(0);
}

fn an_unreachable_server_is_named_without_its_password() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for address in [closed, silent.local_addr().unwrap()] {
        let began = Instant::now();
        let finished = Workspace::new().run(&format!("--live --db-url postgres://me:hunter2@{address}/shop"));
        let finished = finished.exits(1).says("PostgreSQL").says(&address.to_string());
        assert!(began.elapsed() < Duration::from_secs(10) && !finished.stderr.contains("hunter2"));
    }
    let unescaped = Workspace::new().run("--live --db-url postgres://me:12/hunter2@127.0.0.1/shop").exits(2);
    assert!(!unescaped.stderr.contains("hunter2"));
}

fn a_stalled_harness_is_inconclusive() {
    let workspace = Workspace::new();
    let child = spawn_measuring(
        &workspace,
        "--live --json --strategy delay-queue --duration 3s --timeout 1s --threshold 'latency_ms.p50 < 1s'",
    );
    signal(&child, Signal::SIGSTOP);
    sleep(Duration::from_millis(500));
    signal(&child, Signal::SIGCONT);
    let row = finish(child).exits(4).row();
    assert_eq!(row.within("harness_ms.dispatch_p99", 300.0..).value("verdict"), "inconclusive");
}

/// The processes that work in a private server's folder, and those folders.
fn leftovers(workspace: &Workspace) -> usize {
    let mut system = sysinfo::System::new().unwrap();
    let with_folder = sysinfo::ProcessRefreshKind::nothing().with_cwd(sysinfo::UpdateKind::Always);
    system.refresh_processes_specifics(sysinfo::ProcessesToUpdate::All, true, with_folder);
    let prefix = workspace.path("simulate-").display().to_string();
    let folders = workspace.path("").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let in_use = system.processes().values().filter_map(|process| process.cwd().map(ToOwned::to_owned));
    folders.chain(in_use).filter(|path| path.display().to_string().starts_with(&prefix)).count()
}

fn private_servers_end_with_the_run() {
    for (strategy, how) in [("dlx", Signal::SIGKILL), ("redis-expiry", Signal::SIGINT)] {
        let workspace = Workspace::new();
        let child =
            spawn_measuring(&workspace, &format!("--live --strategy {strategy} --timeout 1s --out run"));
        assert!(leftovers(&workspace) > 4);
        signal(&child, how);
        let finished = finish(child);
        if how == Signal::SIGINT {
            finished.exits(130).says("INTERRUPTED");
            assert!(workspace.read("run/result.json").contains("\"interrupted\": true"));
        } else {
            sleep(Duration::from_secs(2));
        }
        assert_eq!(leftovers(&workspace), 0);
    }
}

/// Servers that the run is told belong to someone else.
pub struct UsersServers(pub [Endpoint; 3]);

impl UsersServers {
    pub fn start() -> Self {
        let start = |server| private_server(server, false);
        Self(
            block_on(async {
                Ok(tokio::join!(start(Product::Postgres), start(Product::Redis), start(Product::Rabbitmq)))
            })
            .unwrap()
            .into(),
        )
    }

    pub fn flags(&self) -> String {
        self.0
            .each_ref()
            .map(|endpoint| format!("{} '{}'", endpoint.server.url_flag(), endpoint.url()))
            .join(" ")
    }

    pub fn redis<T: redis::FromRedisValue>(&self, command: &str) -> T {
        let mut connection = redis::Client::open(self.0[1].url()).unwrap().get_connection().unwrap();
        let words: Vec<&str> = command.split(' ').collect();
        redis::cmd(words[0]).arg(&words[1..]).query(&mut connection).unwrap()
    }

    pub fn tables(&self) -> Vec<String> {
        let query = sqlx::query_scalar("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'");
        block_on(async {
            Ok(query.fetch_all(&mut sqlx::PgConnection::connect(self.0[0].url()).await?).await?)
        })
        .unwrap()
    }

    pub fn has_queue(&self, name: &str) -> bool {
        let passive = lapin::options::QueueDeclareOptions { passive: true, ..Default::default() };
        let ask = async {
            let connection = lapin::Connection::connect(self.0[2].url(), Default::default()).await?;
            Ok(connection
                .create_channel()
                .await?
                .queue_declare(name.into(), passive, Default::default())
                .await
                .is_ok())
        };
        block_on(ask).unwrap()
    }
}

fn an_interrupt_leaves_nothing_on_the_users_servers() {
    let (servers, workspace) = (UsersServers::start(), Workspace::new());
    servers.redis::<()>("SET theirs 1");
    for strategy in ["dlx", "redis-expiry"] {
        let arguments = format!(
            "--live --json --strategy {strategy} --timeout 1m --set load.warmup=0s --set redis.other_keys=500 {}",
            servers.flags()
        );
        let child = spawn_measuring(&workspace, &arguments);
        let run = servers.tables()[0][..16].to_string();
        let queues = || [0, 1].map(|name| servers.has_queue(&format!("{run}.{name}")));
        assert!(queues() == [true; 2] || servers.redis::<u64>("DBSIZE") > 1000);
        // `timeout` delivers one interrupt twice.
        signal(&child, Signal::SIGINT);
        sleep(Duration::from_millis(5));
        signal(&child, Signal::SIGINT);
        let finished = finish(child).exits(130);
        finished.row().within("orders.measured", 500.0..);
        assert_eq!(
            (servers.tables(), queues(), servers.redis("KEYS *")),
            (vec![], [false; 2], vec!["theirs".to_string()])
        );
        for endpoint in &servers.0 {
            assert!(!finished.stdout.contains(url::Url::parse(endpoint.url()).unwrap().password().unwrap()));
        }
    }
}

fn a_users_server_is_never_reconfigured() {
    let (servers, workspace) = (UsersServers::start(), Workspace::new());
    let run = |arguments: &str| workspace.run(&format!("{arguments} {}", servers.flags()));
    run("servers").exits(0).says("reachable").says("needs the plugin");
    run("--live --strategy delayed-plugin").exits(1).says("rabbitmq_delayed_message_exchange");
    run("--live --strategy redis-expiry --set redis.hz=50").exits(1).says("has hz 10");
    servers.redis::<()>("CONFIG SET notify-keyspace-events Eg");
    run("--live --strategy redis-expiry").exits(1).says("notify-keyspace-events");
    assert_eq!(servers.redis::<Vec<String>>("CONFIG GET notify-keyspace-events")[1], "gE");
}

fn dlx_holds_ten_thousand_orders_a_second() {
    Workspace::new()
        .run("--json --strategy dlx --qps 10000 --live")
        .exits(0)
        .row()
        .within("load.achieved_qps", 9900.0..);
}

fn metrics_show_a_closer_that_is_behind() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let workspace = Workspace::new();
    let slow = "--qps 100 --timeout 1s --set payment.never=1 --set close.workers=1 --set close.batch=1 --set close.work=20ms";
    let child =
        spawn_measuring(&workspace, &format!("--live --strategy delay-queue {slow} --metrics {address}"));
    sleep(Duration::from_secs(3));
    let (mut socket, mut reply) = (std::net::TcpStream::connect(address).unwrap(), String::new());
    socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    socket.read_to_string(&mut reply).unwrap();
    signal(&child, Signal::SIGINT);
    finish(child).exits(130);
    for (name, range) in [
        ("waiting_timers", 200.0..400.0),
        ("oldest_overdue_seconds", 1.5..3.0),
        ("closes_per_second", 20.0..50.0),
        ("closed_total", 100.0..200.0),
        ("lateness_seconds_count", 100.0..200.0),
    ] {
        let value = reply
            .lines()
            .find_map(|line| line.strip_prefix(&format!("simulate_{name}{{row=\"delay-queue\"}} ")));
        assert!(
            value.is_some_and(|value| range.contains(&value.parse::<f64>().unwrap())),
            "{name} in {reply}"
        );
    }
}

fn a_users_mysql_and_rocketmq_are_checked_and_left_clean() {
    let (db, broker) = block_on(async {
        Ok(tokio::join!(private_server(Product::Mysql, false), private_server(Product::Rocketmq, false)))
    })
    .unwrap();
    let run = |more: &str| {
        Workspace::new().run(&format!("--live --strategy rocketmq-timer --duration 2s --timeout 1s --db-url '{}' --rocketmq-url '{}' {more}", db.url(), broker.url()))
    };
    run("--set rocketmq.precision=100ms").exits(1).says("timerPrecisionMs 1000");
    run("--set db.kind=postgres").exits(2).says("the database URL is for MySQL");
    run("--fault 'cut closer at due for 200ms'").exits(0);
    let tables = block_on(async {
        Ok(sqlx::query("SHOW TABLES").fetch_all(&mut sqlx::MySqlConnection::connect(db.url()).await?).await?)
    });
    assert!(tables.unwrap().is_empty());
}
