//! Figures as people read them, to about three significant digits.

use super::Reading;

pub fn number(value: f64) -> String {
    match value.abs() {
        size if size >= 99.95 || value.fract() == 0.0 => grouped(value),
        9.995.. => format!("{value:.1}"),
        0.9995.. => format!("{value:.2}"),
        size => format!("{value:.*}", (2.0 - size.log10().floor()).min(6.0) as usize),
    }
}

fn grouped(value: f64) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    format!("{sign}{}", indicatif::HumanCount(value.abs().round() as u64))
}

pub fn count(value: u64) -> String {
    grouped(value as f64)
}

pub fn milliseconds(value: f64) -> String {
    let (unit, size) = match value.abs() {
        ..999.5 => ("ms", 1.0),
        ..120_000.0 => ("s", 1e3),
        ..7_200_000.0 => ("min", 6e4),
        _ => ("h", 3.6e6),
    };
    format!("{} {unit}", number(value / size))
}

pub fn percent(share: f64) -> String {
    format!("{}%", number(share * 100.0))
}

pub fn bytes(value: f64) -> String {
    bytesize::ByteSize(value as u64).display().si().to_string()
}

/// In the unit that the metric's name gives.
pub fn metric(name: &str, reading: Reading) -> String {
    let is_count = name.ends_with(".samples") || name.ends_with(".unclosed");
    match reading {
        Reading::BeyondDrain => "> drain".into(),
        Reading::NoData => "no data".into(),
        Reading::Value(value) if (name.contains("_ms.") || name.ends_with("_ms")) && !is_count => {
            milliseconds(value)
        }
        Reading::Value(value) if name.ends_with("_bytes") => bytes(value),
        Reading::Value(value)
            if name.ends_with("busy") || ["load.served", "restart_loss"].contains(&name) =>
        {
            percent(value)
        }
        Reading::Value(value) => number(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_their_sign_size_and_unit() {
        assert_eq!(
            [0.0, 0.001234, 1.5, 12.34, -1234.5].map(number),
            ["0", "0.00123", "1.50", "12.3", "-1,235"]
        );
        assert_eq!(
            [0.42, 999.9, -59_000.0, 343_000.0, 9e6].map(milliseconds),
            ["0.420 ms", "1.00 s", "-59 s", "5.72 min", "2.50 h"]
        );
    }
}
