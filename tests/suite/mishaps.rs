//! Killed runs, shared servers, full disks and small machines.

use std::collections::BTreeMap;
use std::fs;

use libtest_mimic::Trial;
use ordersim::live::block_on;
use ordersim::scenario::Product;
use sqlx::Connection;

use crate::command::{Finished, Workspace};
use crate::conformance::private_server;
use crate::live::{UsersServers, finish, spawn_measuring};
use crate::{DB, MYSQL, Need, RABBITMQ, REDIS, ROCKETMQ, trials};

pub fn all() -> Vec<Trial> {
    trials![
            a_full_disk_leaves_the_earlier_run_whole,
            a_run_that_cannot_fit_is_refused_with_its_estimate,
            a_containers_memory_limit_counts: [Need::Mounts],
            a_row_that_cannot_run_loses_none_before_it: [DB],
    cleaning_removes_only_what_dead_runs_left: [DB, REDIS, RABBITMQ],
            cleaning_covers_mysql_and_rocketmq: [MYSQL, ROCKETMQ, Need::Time],
        ]
}

fn shell(workspace: &Workspace, script: &str) -> Finished {
    workspace.program("sh").args(["-c", script]).output().unwrap().into()
}

/// A limit on the size of files fails a write as a full disk does.
fn a_full_disk_leaves_the_earlier_run_whole() {
    let (workspace, run) =
        (Workspace::new(), "--scenario quick --strategy scan --qps 20 --duration 1s --out kept --force");
    let files = || -> BTreeMap<_, _> {
        let paths = fs::read_dir(workspace.path("kept")).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    };
    workspace.run(run).exits(0);
    let before = files();
    let [result, largest] =
        [before[&workspace.path("kept/result.json")].len(), before.values().map(Vec::len).max().unwrap()];
    assert!(2 * result < largest);
    for bytes in [result / 2, result * 3 / 2] {
        let limited = format!("trap '' XFSZ; ulimit -f {}; simulate {run} --seed 2", bytes / 512);
        shell(&workspace, &limited).exits(1).says("cannot write kept/").says("seed 2");
        assert!(files() == before);
    }
}

fn a_run_that_cannot_fit_is_refused_with_its_estimate() {
    let workspace = Workspace::new();
    let huge = "--qps 300k --strategy redis-expiry --set load.drain=1m --timeout 150m --duration 1m --set load.warmup=0s --fault 'cut db at 0s for 1s'";
    workspace.run(huge).exits(1).says("needs about").says("GiB of memory");
    workspace
        .run("--strategy redis-zset --qps 0.001 --duration 90d --set redis-zset.poll=1ms")
        .exits(2)
        .says("limit of a billion");
}

/// The control group's files are imitated in a mount namespace of the test's own.
fn a_containers_memory_limit_counts() {
    let workspace = Workspace::new();
    workspace.write(
        "container",
        "mount -t tmpfs none /sys/fs/cgroup && (cd /sys/fs/cgroup && echo 300000000 > memory.max && echo 0 > memory.current && echo anon 0 > memory.stat) && simulate \"$@\"",
    );
    let inside = |arguments: &str| {
        shell(&workspace, &format!("unshare --map-root-user --mount sh container --strategy dlx {arguments}"))
    };
    inside("--qps 10000").exits(1).says("286.1 MiB is free");
    inside("--qps 100").exits(0);
}

fn a_row_that_cannot_run_loses_none_before_it() {
    let workspace = Workspace::new();
    fs::create_dir(workspace.path("broken")).unwrap();
    std::os::unix::fs::symlink("/usr/bin/false", workspace.path("broken/redis-server")).unwrap();
    let db = block_on(async { Ok(private_server(Product::Postgres, false).await) }).unwrap();
    let run = format!(
        "--live --json --strategy delay-queue,redis-zset --duration 1s --timeout 1s --out run --db-url '{}'",
        db.url()
    );
    let output = workspace.command(&run).env("SIMULATE_SERVER_PATH", workspace.path("broken")).output();
    let rows = Finished::from(output.unwrap()).exits(1).says("cannot run `redis-zset`").rows();
    assert!(rows[0].get("orders.closed") > 0.0 && rows[1].value("verdict") == "skipped");
    workspace.run("report run").exits(130).says("partial");
}

fn killed(workspace: &Workspace, arguments: &str) {
    let mut child = spawn_measuring(
        workspace,
        &format!("--live --qps 200 --timeout 1m --set load.warmup=0s {arguments}"),
    );
    child.kill().and_then(|()| child.wait()).unwrap();
}

fn cleaning_removes_only_what_dead_runs_left() {
    let (servers, workspace) = (UsersServers::start(), Workspace::new());
    let [db, redis, _] =
        servers.0.each_ref().map(|endpoint| format!("{} '{}'", endpoint.server.url_flag(), endpoint.url()));
    let clean = |flags: &str| workspace.run(&format!("servers clean {flags}"));
    servers.redis::<()>("SET sim_theirs:1 1");
    let theirs = async {
        Ok(sqlx::query("CREATE TABLE sim_their_claim ()")
            .execute(&mut sqlx::PgConnection::connect(servers.0[0].url()).await?)
            .await?)
    };
    block_on(theirs).unwrap();

    killed(&workspace, &format!("--strategy dlx {}", servers.flags()));
    let dead =
        servers.tables().into_iter().find(|table| table.ends_with("_orders")).unwrap()[..16].to_string();
    // With a private database, its claim is a file.
    killed(&workspace, &format!("--strategy redis-expiry {redis}"));
    let short = "--live --json --qps 200 --duration 4s --timeout 1s --set load.warmup=0s";
    let mut running = [
        format!("--strategy redis-zset {redis}"),
        format!("--strategy dlx {}", servers.flags()),
        format!("--strategy dlx {}", servers.flags()),
    ]
    .map(|flags| workspace.spawn(&format!("{short} {flags}")));
    running.iter_mut().for_each(crate::live::await_measuring);

    assert!(servers.has_queue(&format!("{dead}.1")) && servers.redis::<u64>("DBSIZE") > 100);
    clean(&format!("{db} --amqp-url {}other", servers.0[2].url())).exits(1).says("left alone");
    clean(&db).exits(1).says(&format!("{dead}: left alone")).says("--amqp-url");
    assert_eq!(clean(&servers.flags()).exits(0).says(&format!("{dead}: removed")).stdout.lines().count(), 2);
    assert!(running.iter_mut().all(|child| child.try_wait().unwrap().is_none()));
    let measured = running.map(|child| finish(child).exits(0).row().get("orders.measured"));
    assert_eq!(measured, [measured[0]; 3]);

    clean(&servers.flags()).exits(0).says("no dead run");
    assert_eq!(
        (servers.tables(), servers.redis("KEYS *")),
        (vec!["sim_their_claim".into()], vec!["sim_theirs:1".to_string()])
    );
    assert!([0, 1].iter().all(|number| !servers.has_queue(&format!("{dead}.{number}"))));
    clean("").exits(2).says("name the servers");
}

fn cleaning_covers_mysql_and_rocketmq() {
    let start = async {
        Ok(tokio::join!(private_server(Product::Mysql, false), private_server(Product::Rocketmq, false)))
    };
    let ((db, broker), workspace) = (block_on(start).unwrap(), Workspace::new());
    let flags = format!("--db-url '{}' --rocketmq-url '{}'", db.url(), broker.url());
    killed(&workspace, &format!("--strategy rocketmq-timer {flags}"));
    let running = spawn_measuring(
        &workspace,
        &format!("--live --strategy rocketmq-timer --qps 200 --duration 4s --timeout 1s {flags}"),
    );
    assert_eq!(
        workspace.run(&format!("servers clean {flags}")).exits(0).says(": removed").stdout.lines().count(),
        1
    );
    finish(running).exits(0);
    let tables = async {
        Ok(sqlx::query("SHOW TABLES").fetch_all(&mut sqlx::MySqlConnection::connect(db.url()).await?).await?)
    };
    assert!(block_on(tables).unwrap().is_empty());
}
