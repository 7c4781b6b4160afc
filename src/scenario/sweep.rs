//! One row for each combination of the swept keys' values.

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::layers::{flattened, nested, overlay};
use super::rows::MOST_ROWS;
use super::{Invalid, RowSpec, Scenario, plain_text};

/// The value that a row has for a swept key, as it was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Swept {
    pub key: String,
    pub value: String,
}

fn invalid(message: impl Into<String>) -> Invalid {
    Invalid::new("sweep", message)
}

impl Scenario {
    /// The rows to run, given the names of the strategies that exist.
    pub fn rows(&self, known: &[&'static str]) -> Result<Vec<RowSpec>, Invalid> {
        let unswept = Self { sweep: Table::new(), ..self.clone() };
        let combinations = self.combinations()?;
        let mut rows = Vec::new();
        for combination in &combinations {
            let swept: Vec<Swept> = combination
                .iter()
                .map(|(key, value)| Swept { key: key.clone(), value: plain_text(value) })
                .collect();
            let suffix: String =
                swept.iter().map(|Swept { key, value }| format!(", {key}={value}")).collect();
            let at_point = |error: Invalid| match swept
                .iter()
                .any(|swept| error.key.starts_with(&swept.key) || swept.key.starts_with(&error.key))
            {
                true => invalid(format!("at {}: {error}", &suffix[2..])),
                false => error,
            };
            let changes: Vec<Table> =
                combination.iter().map(|(key, value)| nested(key, value.clone())).collect();
            let point = if changes.is_empty() {
                unswept.clone()
            } else {
                overlay(&unswept, &changes).map_err(at_point)?
            };
            for row in point.unswept_rows(known).map_err(at_point)? {
                if !changes.is_empty() && overlay(&row.settings, &changes)? != row.settings {
                    return Err(invalid(format!(
                        "the variant `{}` sets a key that is also swept",
                        row.label
                    )));
                }
                rows.push(RowSpec { label: format!("{}{suffix}", row.label), swept: swept.clone(), ..row });
            }
            if rows.len() > MOST_ROWS {
                return Err(invalid(format!("past the limit of {MOST_ROWS} rows")));
            }
        }
        Ok(rows)
    }

    fn combinations(&self) -> Result<Vec<Vec<(String, Value)>>, Invalid> {
        let mut combinations: Vec<Vec<(String, Value)>> = vec![Vec::new()];
        for (key, values) in flattened(&self.sweep) {
            let section = key.split('.').next().unwrap_or_default();
            if ["strategies", "variant", "sweep", "thresholds", "description"].contains(&section) {
                return Err(invalid(format!("`{key}` cannot be swept")));
            }
            if combinations[0].iter().any(|(other, _)| *other == key) {
                return Err(invalid(format!("`{key}` is swept twice")));
            }
            let values = values.as_array().filter(|values| !values.is_empty());
            let values = values.ok_or_else(|| invalid(format!("`{key}` needs a list of values")))?;
            if combinations.len() * values.len() > MOST_ROWS {
                return Err(invalid(format!("past the limit of {MOST_ROWS} rows")));
            }
            // A lone fault stands for a list of one.
            let listed = |value: &Value| {
                if key == "faults" && value.is_str() {
                    Value::Array(vec![value.clone()])
                } else {
                    value.clone()
                }
            };
            let values: Vec<Value> = values.iter().map(listed).collect();
            let texts: Vec<String> = values.iter().map(plain_text).collect();
            if let Some(index) = (1..texts.len()).find(|&index| texts[..index].contains(&texts[index])) {
                return Err(invalid(format!("`{key}` has the value {} twice", texts[index])));
            }
            let extend = |earlier: &Vec<(String, Value)>| -> Vec<_> {
                values
                    .iter()
                    .map(|value| [earlier.as_slice(), &[(key.clone(), value.clone())]].concat())
                    .collect()
            };
            combinations = combinations.iter().flat_map(extend).collect();
        }
        Ok(combinations)
    }
}
