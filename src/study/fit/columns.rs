//! Finding the header, its separator and the two columns that matter.

use anyhow::{Result, bail};

use crate::names::printable;

const CREATED: &[&str] = &[
    "createdat",
    "created",
    "createtime",
    "createdtime",
    "creationtime",
    "createddate",
    "createdate",
    "datecreated",
    "createdon",
    "datecreatedgmt",
    "gmtcreate",
    "ordertime",
    "orderdate",
    "orderedat",
    "placedat",
    "addtime",
    "orderpurchasetimestamp",
    "下单时间",
    "创建时间",
    "订单创建时间",
    "拍下时间",
];
const PAID: &[&str] = &[
    "paidat",
    "paid",
    "paytime",
    "paidtime",
    "paymenttime",
    "paiddate",
    "paydate",
    "paymentdate",
    "datepaid",
    "paidon",
    "datepaidgmt",
    "gmtpayment",
    "payat",
    "orderapprovedat",
    "支付时间",
    "付款时间",
    "订单付款时间",
    "订单支付时间",
];

const ID: &[&str] =
    &["orderid", "orderno", "ordernumber", "ordersn", "name", "id", "订单号", "订单编号", "单号"];

pub struct Columns {
    pub separator: u8,
    /// Counted from 1.
    pub header_line: u64,
    pub created: usize,
    pub paid: usize,
    pub id: Option<usize>,
}

fn plain(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Takes the file's first lines, and the names or numbers that the user gave.
pub fn find(start: &str, created: Option<&str>, paid: Option<&str>) -> Result<Columns> {
    let mut widest = Vec::new();
    for (line, header_line) in start.lines().zip(1..=50) {
        for separator in *b",;\t|" {
            let mut reader = csv::ReaderBuilder::new().delimiter(separator).from_reader(line.as_bytes());
            let names: Vec<String> = reader.headers()?.iter().map(|name| name.trim().into()).collect();
            let matching = |asked: Option<&str>, usual: &[&str]| -> Vec<usize> {
                let fits = |index: &usize| match asked {
                    Some(asked) => asked.parse() == Ok(index + 1) || plain(asked) == plain(&names[*index]),
                    None => usual.contains(&plain(&names[*index]).as_str()),
                };
                (0..names.len()).filter(|index| !names[*index].is_empty()).filter(fits).collect()
            };
            match (matching(created, CREATED).as_slice(), matching(paid, PAID).as_slice()) {
                ([], _) | (_, []) => {}
                (&[created], &[paid]) if created == paid => {
                    bail!("--created and --paid name the same column")
                }
                (&[created], &[paid]) => {
                    let id = ID.iter().find_map(|id| names.iter().position(|name| plain(name) == *id));
                    return Ok(Columns { separator, header_line, created, paid, id });
                }
                (created, paid) => {
                    let (flag, several) =
                        if created.len() > 1 { ("--created", created) } else { ("--paid", paid) };
                    let several: Vec<&str> = several.iter().map(|&index| names[index].as_str()).collect();
                    bail!(
                        "more than one column could be meant ({}): choose with {flag}",
                        printable(&several.join(", "))
                    );
                }
            }
            if names.len() > widest.len() {
                widest = names;
            }
        }
    }
    let seen: String = printable(&widest.join(", ")).chars().take(400).collect();
    if seen.contains(char::REPLACEMENT_CHARACTER) {
        bail!(
            "its header is not UTF-8: save it as UTF-8 CSV, or give the columns by number, as in --created 2 --paid 3"
        );
    }
    bail!(
        "no header names both a created and a paid time (it has: {seen}); give the columns with --created and --paid, by name or number"
    )
}
