//! Processors that serve requests first come, first served.

use std::cell::RefCell;

use crate::time::Micros;

pub struct Station {
    free_at: RefCell<Vec<f64>>,
}

impl Station {
    pub fn new(processors: u32) -> Self {
        Self { free_at: RefCell::new(vec![f64::MIN; processors as usize]) }
    }

    /// Books `cost` microseconds on the first free processor, and returns when they end.
    pub fn serve(&self, arrival: Micros, cost: f64) -> Micros {
        let mut free_at = self.free_at.borrow_mut();
        let first = free_at.iter_mut().min_by(|a, b| a.total_cmp(b)).expect("a station has a processor");
        *first = first.max(arrival as f64) + cost;
        *first as Micros + 1
    }
}
