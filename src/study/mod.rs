//! Questions that take more than one run to answer, and fitting a scenario to a shop.

pub mod calibrate;
pub mod capacity;
pub mod fit;
pub mod hunt;
pub mod hunt_record;
pub mod validate;
