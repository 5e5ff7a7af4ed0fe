//! Keeping a bounded, fair sample of a stream.

use std::collections::BTreeMap;

/// Of all items offered, those with the lowest ranks.
#[derive(Clone, Debug)]
pub struct Sample<T> {
    capacity: usize,
    offered: usize,
    kept: BTreeMap<u64, T>,
}

impl<T> Sample<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, offered: 0, kept: BTreeMap::new() }
    }

    /// Builds the item only if it is kept.
    pub(super) fn offer(&mut self, rank: u64, item: impl FnOnce() -> T) {
        self.offered += 1;
        if self.kept.len() == self.capacity {
            match self.kept.last_entry() {
                Some(last) if *last.key() > rank => last.remove(),
                _ => return,
            };
        }
        self.kept.insert(rank, item());
    }

    /// How many items there were, kept or not.
    pub fn total(&self) -> usize {
        self.offered
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &T> {
        self.kept.values()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_lowest_ranks_and_counts_the_rest() {
        let mut sample = Sample::new(3);
        for rank in [9, 2, 7, 4, 8, 1] {
            sample.offer(rank, || rank);
        }
        assert_eq!((sample.iter().copied().collect::<Vec<_>>(), sample.total()), (vec![1, 2, 4], 6));
    }
}
