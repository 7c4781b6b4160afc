//! Batches finish in any order, but an acknowledgement covers everything before it.

use std::collections::VecDeque;

/// Each batch is known by the position of its end.
#[derive(Default)]
pub struct Window {
    batches: VecDeque<(u64, bool)>,
    pub finished_to: u64,
}

impl Window {
    pub fn starting_at(position: u64) -> Self {
        Self { batches: VecDeque::new(), finished_to: position }
    }

    pub fn open(&mut self, end: u64) {
        self.batches.push_back((end, false));
    }

    /// Returns whether `finished_to` moved.
    pub fn finish(&mut self, end: u64) -> bool {
        let place = self.batches.partition_point(|&(other, _)| other < end);
        self.batches[place].1 = true;
        let finished = self.batches.iter().take_while(|&&(_, done)| done).count();
        self.finished_to =
            self.batches.drain(..finished).next_back().map_or(self.finished_to, |(end, _)| end);
        finished > 0
    }
}

#[cfg(test)]
mod tests {
    use super::Window;

    #[test]
    fn an_unfinished_batch_holds_back_later_acknowledgements() {
        let mut window = Window::default();
        [10, 20, 30].into_iter().for_each(|end| window.open(end));
        let finish = |end| window.finish(end).then_some(window.finished_to);
        assert_eq!([20, 10, 30].map(finish), [None, Some(20), Some(30)]);
    }
}
