//! One answer from an export, however it was saved.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::command::{Finished, Workspace};
use crate::trials;

pub fn all() -> Vec<Trial> {
    trials![
        every_form_gives_one_answer,
        the_scenario_replays_the_export,
        unusable_rows_are_shown_by_line,
        what_is_ambiguous_is_refused
    ]
}

/// A hundred orders ten seconds apart on 13 March. Every fifth is unpaid, and the rest take 1 to 80 s.
fn export(header: &str, separator: &str, unpaid: &str, time: impl Fn(u32, u32) -> String) -> String {
    let at = |seconds: u32| time(seconds / 60, seconds % 60);
    let row = |nth: u32| {
        let paid = if nth % 5 == 4 { unpaid.into() } else { at(10 * nth + 1 + nth - nth / 5) };
        [nth.to_string(), at(10 * nth), paid].join(separator) + "\n"
    };
    format!("{header}\n{}", (0..100).map(row).collect::<String>())
}

pub fn clean() -> String {
    export("id,created_at,paid_at", ",", "", |minute, second| {
        format!("2026-03-13 09:{minute:02}:{second:02}")
    })
}

fn fit(contents: impl AsRef<[u8]>, flags: &str) -> Finished {
    Workspace::new().write("orders.csv", contents).run(&format!("fit orders.csv --json {flags}"))
}

fn every_form_gives_one_answer() {
    let expected = fit(clean(), "").exits(0).json();
    assert_eq!(
        [&expected["orders"], &expected["never"], &expected["qps"]],
        [&json!(100), &json!(0.2), &json!(0.1)]
    );
    assert_eq!(expected["delay_s"], json!({ "p50": 40.0, "p90": 72.0, "p99": 80.0 }));

    let dotted = export("\u{feff}Orders, March;;\n;;\nId;Created At;Paid At", ";", "", |minute, second| {
        format!("13.03.2026 09:{minute:02}:{second:02}")
    });
    let utf16: Vec<u8> =
        format!("\u{feff}{}", clean().replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut reversed: Vec<String> = clean().replace(",\n", ",NULL\n").lines().map(String::from).collect();
    reversed[1..].reverse();
    let forms: [(Vec<u8>, &str); 10] = [
        (clean().replace(",\n", "\n").into(), ""),
        (clean().replace("\n8,", "\n7,2026-03-13 09:01:10,\n8,").into(), ""),
        (dotted.replace('\n', "\r\n").into(), ""),
        (utf16, ""),
        (reversed.join("\n").into(), ""),
        (
            export("单号,下单时间 ,支付时间", ",", "", |minute, second| {
                format!("2026/3/13 9:{minute:02}:{second:02}")
            })
            .into(),
            "",
        ),
        (
            export("id|create_time|pay_time", "|", "0", |minute, second| {
                format!("{}000", 1_773_392_400 + 60 * minute + second)
            })
            .into(),
            "",
        ),
        (
            export("id,Created,Paid", ",", "", |minute, second| {
                format!("\"3/13/26, 9:{minute:02}:{second:02} AM\"")
            })
            .into(),
            "",
        ),
        (clean().replace("created_at,paid_at", "born,settled").into(), "--created Born --paid settled"),
        (clean().split_once('\n').unwrap().1.into(), "--created 2 --paid 3"),
    ];
    for (contents, flags) in forms {
        assert_eq!(
            fit(&contents, flags).exits(0).json(),
            expected,
            "{}",
            String::from_utf8_lossy(&contents[..90])
        );
    }
}

fn the_scenario_replays_the_export() {
    let workspace = Workspace::new();
    let printed = workspace.write("orders.csv", clean()).run("fit orders.csv").exits(0).stdout;
    workspace.run("fit orders.csv --out mine.toml").exits(0);
    assert_eq!(workspace.read("mine.toml"), printed);
    workspace.run("fit orders.csv --out mine.toml").exits(2).says("--force");
    workspace.run("fit orders.csv --out orders.csv --force").exits(2);
    let row = workspace.run("--json --scenario mine.toml --strategy dlx").exits(0).row();
    row.near("load.achieved_qps", 0.1, 0.1).near("orders.closed", 0.205 * row.get("orders.measured"), 0.15);
}

fn unusable_rows_are_shown_by_line() {
    let bad = "\n7,soon,\n8,2026-03-13 09:00:10,2026-03-13 08:00:00\n9,2026-03-13 09:00:10,paid\n10,2026-03-13 09:00:10,,more\n";
    for ending in ["\n", "\r\n"] {
        let finished = fit(format!("a title\n{}{bad}", clean()).replace('\n', ending), "")
            .exits(0)
            .says("line 104: the created time `soon`");
        let lines: Vec<Value> = finished.json()["unusable"]["lines"]
            .as_array()
            .unwrap()
            .iter()
            .map(|problem| problem["line"].clone())
            .collect();
        assert_eq!(
            (lines, finished.json()["orders"].clone()),
            ([104, 105, 106, 107].map(Value::from).into(), 100.into())
        );
    }
    fit(clean().replacen("\n90,", "\n90,\"", 1), "").exits(2).says("line 92");
}

fn what_is_ambiguous_is_refused() {
    let either = "created_at,paid_at\n04/03/2026 09:00:00,\n04/03/2026 23:59:50,05/03/2026 00:00:20\n";
    fit(either, "").exits(2).says("--dates day-first");
    assert_eq!(fit(either, "--dates day-first").exits(0).json()["delay_s"]["p50"], 30.0);
    fit(clean().replacen("id,", "order_time,", 1), "").exits(2).says("choose with --created");
    fit(clean().replace(",\n", ",later\n"), "").exits(2).says("no order is unpaid");
    fit(export("id,created,paid", ",", "", |minute, _| format!("3/13/2026 9:{minute:02}")), "")
        .exits(2)
        .says("no seconds");
    let with_stray = fit(clean() + "500,2020-01-01 10:00:00,\n", "").exits(0).json();
    assert!((0.09..0.11).contains(&with_stray["qps"].as_f64().unwrap()));
    fit("a,b\n1,2\n", "").exits(2).says("it has: a, b");
    fit("created_at,paid_at\n", "").exits(2).says("0 rows");
    fit(b"PK\x03\x04", "").exits(2).says("save the sheet as CSV");
}
