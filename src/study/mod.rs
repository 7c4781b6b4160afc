//! Questions that take many runs to answer.

pub mod hunt;
