//! Processors that serve requests first come, first served.

use std::cell::RefCell;
use std::rc::Rc;

use crate::time::Micros;

pub struct Station {
    free_at: RefCell<Vec<f64>>,
    /// Makes up for a size that is not a whole number of processors.
    slowdown: f64,
    /// Whose processors these really are.
    lender: Option<Rc<Station>>,
}

impl Station {
    pub fn new(size: f64) -> Self {
        Self {
            free_at: RefCell::new(vec![f64::MIN; size.ceil() as usize]),
            slowdown: size.ceil() / size,
            lender: None,
        }
    }

    /// Its work takes the lender's time too, and never waits for the lender's own.
    pub fn borrowing(self, lender: Option<Rc<Station>>) -> Self {
        Self { lender, ..self }
    }

    /// Books `cost` microseconds on the first free processor, and returns when they end.
    pub fn serve(&self, arrival: Micros, cost: f64) -> Micros {
        if let Some(lender) = &self.lender {
            lender.serve(arrival, cost);
        }
        let mut free_at = self.free_at.borrow_mut();
        let first = free_at.iter_mut().min_by(|a, b| a.total_cmp(b)).expect("a station has a processor");
        *first = first.max(arrival as f64) + cost * self.slowdown;
        *first as Micros + 1
    }

    /// Books jobs that a pool of threads shares out.
    pub fn share(&self, arrival: Micros, cost_each: f64, jobs: usize) -> Micros {
        let parts = self.free_at.borrow().len().min(jobs.div_ceil(32)).max(1);
        (0..parts)
            .map(|_| self.serve(arrival, cost_each * jobs as f64 / parts as f64))
            .fold(arrival, Micros::max)
    }
}
