//! The strategy `http`, against the example shop and a service of another shape.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use libtest_mimic::Trial;

use crate::command::{Finished, Workspace};
use crate::faults::kinds;
use crate::live::UsersServers;
use crate::other_shop::{Flaws, OtherShop, PASSWORD, SCENARIO};
use crate::{DB, Need, RABBITMQ, REDIS, trials};

pub fn all() -> Vec<Trial> {
    trials![
        a_dry_run_shows_each_step_and_no_secret,
        a_mistake_stops_the_run_before_any_load,
        nothing_is_assumed_about_load,
        a_sound_service_passes_with_what_was_not_checked,
        early_forgotten_and_twice_released_orders_are_caught,
        a_race_in_a_sweep_is_caught: [Need::Time],
        a_payment_that_times_out_is_settled_by_a_read, a_service_that_takes_no_payment_does_not_pass,
        the_example_shop_is_judged_by_its_guard: [DB, REDIS, RABBITMQ],
    ]
}

fn drive(shop: &OtherShop, workspace: &Workspace, arguments: &str) -> Finished {
    let mut command = workspace
        .write("shop.toml", SCENARIO)
        .command(&format!("--scenario shop.toml --set http.url={} {arguments}", shop.url));
    command.env("SHOP_PASSWORD", PASSWORD).env("WRONG", "hunter2").output().unwrap().into()
}

fn a_dry_run_shows_each_step_and_no_secret() {
    let shop = OtherShop::start(Flaws::default());
    let shown = drive(&shop, &Workspace::new(), "--dry-run")
        .exits(0)
        .says("password={env.SHOP_PASSWORD}")
        .says("> POST")
        .says("< 200 OK")
        .says("= cart: 7");
    assert!(!shown.stdout.contains("word%22") && shop.books.lock().unwrap().orders.len() == 1);
}

fn a_mistake_stops_the_run_before_any_load() {
    let shop = OtherShop::start(Flaws::default());
    for (setting, step, shown) in [
        ("http.login.form.password={env.WRONG}", "http.login", "no such luck"),
        ("http.login.path=/moved", "http.login", "redirects are not followed"),
        ("http.status.path=/nowhere", "http.status", "404 Not Found"),
        ("http.status.extract.status=data.state", "http.status", "no `data.state`"),
        ("http.statuses.paid=9", "http.statuses", "the status 1"),
        ("http.pay.path=/notify/{number}", "http.pay.path", "unknown value `number`"),
        ("http.pay.sign.secret=abc", "http.pay.sign.secret", "environment variable"),
        ("http.pay.sign.secret={env.UNSET}", "http.pay.sign.secret", "UNSET is not set"),
        ("close.guard=none", "close.guard", "does not apply"),
    ] {
        let finished =
            drive(&shop, &Workspace::new(), &format!("--set '{setting}'")).exits(2).says(step).says(shown);
        assert!(!finished.stderr.contains("hunter2"));
    }
    assert!(shop.books.lock().unwrap().orders.len() <= 3);
}

fn nothing_is_assumed_about_load() {
    let workspace = Workspace::new();
    workspace.run("--strategy http").exits(2).says("needs an [http] section");
    workspace
        .write("a.toml", SCENARIO.replace("qps = 200, ", ""))
        .run("--scenario a.toml --live")
        .exits(2)
        .says("set load.qps");
    workspace.write("b.toml", SCENARIO).run("--scenario b.toml").exits(2).says("http.url");
    workspace
        .write("c.toml", "faults = ['command at 1s']")
        .run("--scenario c.toml")
        .exits(2)
        .says("--fault-command");
    workspace.run("--strategy dlx --fault-command '1s: true'").exits(2).says("only for the strategy `http`");
}

fn a_sound_service_passes_with_what_was_not_checked() {
    let (shop, workspace) = (OtherShop::start(Flaws::default()), Workspace::new());
    let finished = drive(&shop, &workspace, "--json --out run").exits(0);
    let (row, orders) = (finished.row(), shop.books.lock().unwrap().orders.clone());
    finished.says(&format!("will create {} orders", orders.len() - 1));
    row.near("orders.closed", orders.iter().filter(|order| order.1 == 4).count() as f64, 0.0).near(
        "violations.wrong_release",
        0.0,
        0.0,
    );
    row.within("latency_ms.p50", 150.0..350.0).within("harness_ms.close_error", 20.0..100.0);
    assert!(row.value("violations.money_kept").is_null());
    assert!(workspace.read("run/report.html").contains("not checked"));
    for file in ["result.json", "report.html", "summary.md"] {
        assert!(
            !workspace.read(&format!("run/{file}")).contains("token-of")
                && !workspace.read(&format!("run/{file}")).contains("ss \\\"word")
        );
    }
    workspace.run("explain run 5").exits(0).says("asks for an order");
    workspace.run("report run --threshold 'violations.money_kept == 0'").exits(4);
}

fn early_forgotten_and_twice_released_orders_are_caught() {
    let shop = OtherShop::start(Flaws { forgetful: true, double_release: true, ..Flaws::default() });
    let row = drive(&shop, &Workspace::new(), "--json --duration 2s").exits(3).row();
    assert_eq!(kinds(&row), ["never_closed"]);
    let hasty = OtherShop::start(Flaws { early: true, ..Flaws::default() });
    assert_eq!(
        kinds(&drive(&hasty, &Workspace::new(), "--json --duration 1s").exits(3).row()),
        ["closed_early"]
    );
    let open = shop.books.lock().unwrap().orders.iter().filter(|order| order.1 == 0).count();
    row.near("violations.never_closed", open as f64, 0.0).within("violations.wrong_release", 5.0..40.0);
}

fn a_race_in_a_sweep_is_caught() {
    let shop = OtherShop::start(Flaws { race: Some(Duration::from_millis(1)), ..Flaws::default() });
    let row = drive(&shop, &Workspace::new(), "--json --duration 15s").exits(3).row();
    row.within("aimed_violations.wrongly_cancelled", 1.0..);
}

fn a_payment_that_times_out_is_settled_by_a_read() {
    let shop = OtherShop::start(Flaws { slow_replies: true, ..Flaws::default() });
    let row = drive(&shop, &Workspace::new(), "--json --duration 2s --set http.request_timeout=300ms")
        .exits(99)
        .says("no reply within")
        .row();
    let paid = shop.books.lock().unwrap().orders.iter().filter(|order| order.1 == 1).count();
    row.near("orders.paid", paid as f64 - 1.0, 0.0);
    assert!(kinds(&row).is_empty());
}

fn a_service_that_takes_no_payment_does_not_pass() {
    let shop = OtherShop::start(Flaws { stubborn: true, ..Flaws::default() });
    drive(&shop, &Workspace::new(), "--duration 1s").exits(99).says("open and not yet due");
}

struct ExampleShop(Child);

impl ExampleShop {
    fn start(servers: &UsersServers, address: &str, guard: &str) -> Self {
        let program = std::path::Path::new(env!("CARGO_BIN_EXE_simulate")).with_file_name("examples/shop");
        let mut shop = Command::new(program);
        shop.args(["--timeout", "1s", "--guard", guard, "--listen", address]).stdout(Stdio::piped());
        let mut shop = Self(
            shop.env("SHOP_DB_URL", servers.0[0].url())
                .env("SHOP_AMQP_URL", servers.0[2].url())
                .spawn()
                .unwrap(),
        );
        BufReader::new(shop.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        shop
    }
}

impl Drop for ExampleShop {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

fn the_example_shop_is_judged_by_its_guard() {
    let (servers, workspace) = (UsersServers::start(), Workspace::new());
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    workspace.write("shop.toml", include_str!("../../examples/shop/scenario.toml"));
    let arguments = |more: &str| {
        format!(
            "--json --scenario shop.toml --timeout 1s --set thresholds=[] --set load.duration=6s --set http.url=http://{address} {more}"
        )
    };

    let racy = ExampleShop::start(&servers, &address, "racy");
    let row = workspace.run(&arguments("")).exits(3).row();
    assert!(kinds(&row) == ["wrongly_cancelled"] && row.value("witnesses.0.history.events").is_array());
    drop(racy);

    let safe = ExampleShop::start(&servers, &address, "safe");
    let query = "SELECT id, status, created_at, closed_at FROM shop_orders WHERE id IN ({ids})";
    let by_query = workspace.run(&arguments(&format!(
        "--set load.duration=3s --db-url '{}' --set 'http.sql={query}'",
        servers.0[0].url()
    )));
    by_query.exits(0).row().within("db.rows_written_per_s", 50.0..).near("harness_ms.close_error", 1.0, 0.0);

    let run = workspace.spawn(&arguments(&format!("--fault-command 'due+1s: kill -9 {}'", safe.0.id())));
    std::thread::sleep(Duration::from_secs(4));
    let _restarted = ExampleShop::start(&servers, &address, "safe");
    let row = crate::live::finish(run).exits(0).row();
    row.within("orders.failed", 50.0..400.0).within("recovery_ms", 1000.0..).near(
        "violations.wrong_release",
        0.0,
        0.0,
    );
}
