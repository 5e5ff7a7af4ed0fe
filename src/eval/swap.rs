//! The control: every record is shown another record's image.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use rand::seq::SliceRandom;

/// For each cluster, the index of a record whose images it is shown instead.
///
/// `owners` holds one record of each cluster that has images. The clusters are shuffled into a ring
/// and each takes from the next, so every image is used once and the order of the data is immaterial.
pub(super) fn donors<'a>(owners: &BTreeMap<&'a str, usize>, seed: u64) -> Result<HashMap<&'a str, usize>> {
    let mut ring: Vec<(&str, usize)> = owners.iter().map(|(&cluster, &record)| (cluster, record)).collect();
    ring.shuffle(&mut crate::seed::rng(seed, "swap images", &[]));
    let donor = |position: usize| {
        let own = ring[position].0;
        // Records with several images may have some in common.
        let mut others = ring[position + 1..].iter().chain(&ring[..position]);
        let (_, record) = others
            .find(|(other, _)| image_digests(other).all(|image| image_digests(own).all(|ours| ours != image)))
            .context("--swap-images needs records with different images, and these all share one")?;
        Ok((own, *record))
    };
    (0..ring.len()).map(donor).collect()
}

/// The digests that make up a [`Record::cluster`](crate::data::Record::cluster).
pub(super) fn image_digests(cluster: &str) -> impl Iterator<Item = &str> {
    cluster.split('+')
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn owners<'a>(clusters: &[&'a str]) -> BTreeMap<&'a str, usize> {
        clusters.iter().copied().zip(0..).collect()
    }

    #[test]
    fn every_image_moves_and_is_used_once() {
        let owners = owners(&["a", "b", "c", "d", "e"]);
        for seed in 0..50 {
            let donors = donors(&owners, seed).unwrap();
            assert!(owners.iter().all(|(cluster, own)| donors[cluster] != *own));
            assert_eq!(donors.values().collect::<HashSet<_>>().len(), 5);
        }
        assert_ne!(donors(&owners, 0).unwrap(), donors(&owners, 1).unwrap());
    }

    #[test]
    fn no_record_keeps_one_of_its_images() {
        for seed in 0..20 {
            let donors = donors(&owners(&["a+b", "b+c", "d"]), seed).unwrap();
            assert_eq!((donors["a+b"], donors["b+c"]), (2, 2));
        }
        assert!(donors(&owners(&["a"]), 0).is_err());
    }
}
