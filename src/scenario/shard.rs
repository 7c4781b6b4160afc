//! One part of a run that several processes share.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::units::as_text;

const MOST_SHARDS: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value", into = "String")]
pub struct Shard {
    /// Counted from 0.
    pub index: u32,
    pub count: u32,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Things are dealt out in turn, by their number.
    pub fn owns(self, number: u64) -> bool {
        self.count == 1 || number % u64::from(self.count) == u64::from(self.index)
    }

    /// How many of so many things it owns.
    pub fn part_of(self, total: u32) -> u32 {
        total / self.count + u32::from(self.index < total % self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').map(|(index, count)| (index.trim().parse(), count.trim().parse()));
        match numbers {
            Some((Ok(index), Ok(count @ 1..=MOST_SHARDS))) if index < count => Ok(Self { index, count }),
            Some((Ok(_), Ok(count @ 1..=MOST_SHARDS))) => {
                Err(format!("shards count from 0, so the last of {count} is {}/{count}", count - 1))
            }
            _ => Err(format!("write I/N, such as 0/3, with N from 1 to {MOST_SHARDS}")),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

as_text!(Shard);

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(100))]
        #[test]
        fn each_thing_has_one_owner(count in 1..20u32, total in 0..200u32) {
            let shards: Vec<Shard> = (0..count).map(|index| Shard { index, count }).collect();
            for number in 0..total {
                prop_assert_eq!(shards.iter().filter(|shard| shard.owns(number.into())).count(), 1);
            }
            for shard in shards {
                prop_assert_eq!(shard.part_of(total) as usize, (0..total).filter(|&number| shard.owns(number.into())).count());
            }
        }
    }
}
