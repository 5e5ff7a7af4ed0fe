//! Which records each step gets: a new shuffle for every pass over the data.

use anyhow::{Result, ensure};
use rand::seq::SliceRandom;

use crate::data::{Dataset, Record};
use crate::generate::cycles;
use crate::seed;

/// An endless round of some records.
struct Pool {
    indices: Vec<usize>,
    drawn: usize,
    seed: u64,
}

impl Pool {
    fn draw(&mut self) -> usize {
        let (epoch, place) = (self.drawn / self.indices.len(), self.drawn % self.indices.len());
        if place == 0 {
            self.indices.sort_unstable();
            self.indices.shuffle(&mut seed::rng(self.seed, "order", &[epoch as u64]));
        }
        self.drawn += 1;
        self.indices[place]
    }
}

pub struct Order {
    data: Dataset,
    /// The records whose views disagree, where a share of them is asked for; and the others.
    pools: [Pool; 2],
    disagree_share: f64,
}

impl Order {
    pub fn new(data: Dataset, disagree_share: Option<f64>, seed: u64) -> Result<Self> {
        ensure!(!data.is_empty(), "there is no record to train on");
        let mut pools = [(); 2].map(|()| Pool { indices: Vec::new(), drawn: 0, seed });
        for index in 0..data.len() {
            let disagrees = disagree_share.is_some() && cycles::views_disagree(&data.get(index)?);
            pools[usize::from(!disagrees)].indices.push(index);
        }
        let share = disagree_share.unwrap_or(0.0);
        ensure!(
            share == 0.0 || !pools[0].indices.is_empty(),
            "--disagree-share {share} cannot be met: no record has `views_disagree`"
        );
        ensure!(
            share == 1.0 || !pools[1].indices.is_empty(),
            "--disagree-share {share} cannot be met: the views of every record disagree"
        );
        Ok(Self { data, pools, disagree_share: share })
    }

    pub fn batch(&mut self, size: usize) -> Result<Vec<Record>> {
        let indices: Vec<_> = (0..size).map(|_| self.draw()).collect();
        indices.into_iter().map(|index| self.data.get(index)).collect()
    }

    /// Goes past `count` records without reading them.
    pub fn skip(&mut self, count: usize) {
        for _ in 0..count {
            self.draw();
        }
    }

    fn draw(&mut self) -> usize {
        let [disagreeing, agreeing] = &mut self.pools;
        let due = self.disagree_share * (disagreeing.drawn + agreeing.drawn + 1) as f64;
        if (disagreeing.drawn as f64) < due.round() { disagreeing.draw() } else { agreeing.draw() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ten records, of which the first two have views that disagree.
    fn ids(disagree_share: Option<f64>, count: usize) -> Vec<usize> {
        let record = |id: usize| {
            let extra = [(cycles::VIEWS_DISAGREE.to_owned(), (id < 2).into())].into_iter().collect();
            Record { id: id.to_string(), extra, ..Record::default() }
        };
        let mut order =
            Order::new(Dataset::from_records((0..10).map(record).collect()), disagree_share, 1).unwrap();
        order.batch(count).unwrap().iter().map(|record| record.id.parse().unwrap()).collect()
    }

    #[test]
    fn every_pass_has_each_record_once_in_a_new_order() {
        let ids = ids(None, 20);
        assert_ne!(ids[..10], ids[10..]);
        assert!(ids.chunks(10).all(|pass| (0..10).all(|id| pass.contains(&id))));
    }

    #[test]
    fn the_share_of_disagreeing_records_is_met() {
        for (share, expected) in [(0.0, 0), (0.25, 10), (0.5, 20), (1.0, 40)] {
            assert_eq!(ids(Some(share), 40).iter().filter(|&&id| id < 2).count(), expected);
        }
    }
}
