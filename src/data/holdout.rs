//! Holding out a share of the images, with every record that shows them.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::image::digest;
use super::{Dataset, ImageSource};
use crate::seed;

impl Dataset {
    /// Splits into the rest and a held-out `share` of the images, each in the original order.
    ///
    /// Records that share any image, under whatever file name, stay on one side. Which side depends
    /// on the images and `seed`, not on the records' order. Unless `share` is 0, neither is empty.
    pub fn split_by_image(&self, share: f64, seed: u64) -> Result<(Self, Self)> {
        self.split_keeping(&[], share, seed)
    }

    /// The digests of files that differ but have the same pixels, in groups. It decodes every image.
    pub fn resaved_copies(&self) -> Result<Vec<Vec<String>>> {
        let mut images = HashSet::new();
        for record in self.iter() {
            images.extend(record?.images);
        }
        let identify = |image: ImageSource| {
            let pixels = image.load()?;
            Ok(((pixels.dimensions(), digest(&pixels)), image.digest()?))
        };
        let mut groups: HashMap<_, Vec<_>> = HashMap::new();
        for (pixels, file) in images.into_par_iter().map(identify).collect::<Result<Vec<_>>>()? {
            groups.entry(pixels).or_default().push(file);
        }
        Ok(groups.into_values().filter(|files| files.len() > 1).collect())
    }

    /// As [`split_by_image`](Self::split_by_image), where each group of `copies` is one image.
    pub fn split_keeping(&self, copies: &[Vec<String>], share: f64, seed: u64) -> Result<(Self, Self)> {
        ensure!((0.0..1.0).contains(&share), "the held-out share must be from 0 to below 1, not {share}");
        if share == 0.0 {
            return Ok((self.clone(), self.select(&[])));
        }
        let lot = |digest: &str| seed::derive(seed, digest, &[]);
        let lots_of = |index| {
            let record = self.get(index)?;
            let cluster = record.cluster().with_context(|| record.origin.to_string())?;
            Ok(cluster.split('+').map(lot).collect())
        };
        let mut lots: Vec<Vec<u64>> = (0..self.len()).into_par_iter().map(lots_of).collect::<Result<_>>()?;
        lots.extend(copies.iter().map(|files| files.iter().map(|file| lot(file)).collect()));
        let mut groups = connect(&lots);
        groups.truncate(self.len());

        let mut distinct = groups.clone();
        distinct.sort_unstable();
        distinct.dedup();
        ensure!(distinct.len() > 1, "cannot hold images out: all the records are about the same one");
        let count = ((share * distinct.len() as f64).round() as usize).clamp(1, distinct.len() - 1);
        let chosen: HashSet<_> = distinct[..count].iter().collect();
        let (held_out, rest): (Vec<_>, Vec<_>) = (0..self.len()).partition(|&i| chosen.contains(&groups[i]));
        Ok((self.select(&rest), self.select(&held_out)))
    }
}

/// For each record, the lowest lot that shared images connect it to: a union-find over the lots.
fn connect(records: &[Vec<u64>]) -> Vec<u64> {
    fn root(parents: &mut HashMap<u64, u64>, mut lot: u64) -> u64 {
        while let Some(&parent) = parents.get(&lot) {
            if let Some(&grandparent) = parents.get(&parent) {
                parents.insert(lot, grandparent);
            }
            lot = parent;
        }
        lot
    }
    let mut parents = HashMap::new();
    for pair in records.iter().flat_map(|lots| lots.windows(2)) {
        let (a, b) = (root(&mut parents, pair[0]), root(&mut parents, pair[1]));
        if a != b {
            parents.insert(a.max(b), a.min(b));
        }
    }
    records.iter().map(|lots| root(&mut parents, lots[0])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_of_shared_images_is_one_group() {
        let groups = connect(&[vec![9], vec![7, 8], vec![4], vec![8, 9], vec![3, 7]]);
        assert_eq!(groups, [3, 3, 4, 3, 3]);
    }
}
