//! Timing a little of a run's work, to tell how long all of it takes.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::Result;
use rand::seq::SliceRandom;

use crate::data::{Dataset, ImageSource};
use crate::local::LocalModel;
use crate::respond::Prompt;
use crate::{ranks, seed};

/// For each kind of work. A lap that has begun is finished.
const SECONDS: f64 = 20.0;
/// Batches differ, above all in how many of their groups skip the backward pass.
const FULL_LAPS: usize = 4;
const GROWTH: usize = 4;

/// Some records, and the time that they took.
#[derive(Clone, Copy, Default)]
pub struct Lap {
    pub records: usize,
    pub seconds: f64,
    /// Those that were encoded beforehand, whose time is not in `seconds`.
    pub images: usize,
}

impl Lap {
    pub fn time(records: &Dataset, work: impl FnOnce() -> Result<()>) -> Result<Self> {
        let started = Instant::now();
        work().map(|()| Self { records: records.len(), seconds: started.elapsed().as_secs_f64(), images: 0 })
    }

    pub fn seconds_for(&self, records: usize) -> f64 {
        self.seconds * records as f64 / self.records.max(1) as f64
    }
}

/// Runs laps over new records of `data`, which grow to `batch` records while there is time, and adds
/// up the largest. `lap` also says whether it has to go on regardless.
pub fn laps(
    data: &Dataset,
    batch: usize,
    mut lap: impl FnMut(Dataset) -> Result<(Lap, bool)>,
) -> Result<Lap> {
    let (started, least) = (Instant::now(), ranks::size().min(batch));
    let (mut done, mut taken, mut size) = (Vec::<Lap>::new(), 0, least);
    while taken < data.len() {
        let indices: Vec<_> = (taken..data.len().min(taken + size)).collect();
        let (last, must_go_on) = lap(data.select(&indices))?;
        taken += indices.len();
        done.push(last);
        let left = SECONDS - started.elapsed().as_secs_f64();
        if !must_go_on && (left <= 0.0 || done.iter().filter(|lap| lap.records == batch).count() > FULL_LAPS)
        {
            break;
        }
        let affordable = (left / last.seconds_for(1)) as usize;
        size = affordable.clamp(size, (GROWTH * size).min(batch));
    }
    // The first also pays for warming up.
    let warm = &done[usize::from(done.len() > 1)..];
    let largest = warm.iter().map(|lap| lap.records).max();
    Ok(warm.iter().filter(|lap| Some(lap.records) == largest).fold(Lap::default(), |sum, lap| Lap {
        records: sum.records + lap.records,
        seconds: sum.seconds + lap.seconds,
        images: sum.images + lap.images,
    }))
}

/// The vision tower's time, which a run pays only once for an image that the cache can keep.
#[derive(Default)]
pub struct TowerClock {
    encoded: HashSet<ImageSource>,
    seconds: f64,
}

impl TowerClock {
    /// Puts the images of `records` into the cache, and returns their number. It is 0 where that
    /// would not spare a lap the work: they do not all fit, or other ranks will take some.
    pub fn encode(&mut self, records: &Dataset, policy: &LocalModel) -> Result<usize> {
        let images = images_of(records)?;
        if ranks::size() > 1 || images.len() > policy.model.cacheable_images() {
            return Ok(0);
        }
        let prompt = |image: &ImageSource| Prompt { images: vec![image.clone()], ..Prompt::default() };
        let new: Vec<_> = images.difference(&self.encoded).map(prompt).collect();
        let started = Instant::now();
        policy.prepare(&new)?;
        self.seconds += started.elapsed().as_secs_f64();
        self.encoded.extend(images.iter().cloned());
        Ok(images.len())
    }

    /// For `records` like those of `lap`, which have at most `uncached` images to encode.
    pub fn seconds_for(&self, lap: &Lap, records: usize, uncached: usize) -> f64 {
        let shown = lap.images as f64 * records as f64 / lap.records.max(1) as f64;
        shown.min(uncached as f64) * self.seconds / self.encoded.len().max(1) as f64
    }
}

/// At `most` so many of the records, in a random order.
pub fn shuffled(data: &Dataset, most: usize, seed: u64) -> Dataset {
    let mut indices: Vec<usize> = (0..data.len()).collect();
    indices.shuffle(&mut seed::rng(seed, "trial", &[]));
    indices.truncate(most);
    data.select(&indices)
}

pub fn images_of(data: &Dataset) -> Result<HashSet<ImageSource>> {
    let mut images = HashSet::new();
    for record in data.iter() {
        images.extend(record?.images);
    }
    Ok(images)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Record;

    #[test]
    fn laps_grow_to_a_batch_and_only_the_largest_count() -> Result<()> {
        let (data, mut sizes) = (Dataset::from_records(vec![Record::default(); 30]), Vec::new());
        let sum = laps(&data, 10, |few| {
            sizes.push(few.len());
            Ok((Lap { records: few.len(), seconds: 0.5, images: 3 }, false))
        })?;
        assert_eq!(sizes, [1, 4, 10, 10, 5]);
        assert_eq!(sum.seconds_for(200), 10.0);

        let clock = TowerClock { encoded: HashSet::from([ImageSource::File("a.png".into())]), seconds: 2.0 };
        assert_eq!([usize::MAX, 7].map(|uncached| clock.seconds_for(&sum, 200, uncached)), [120.0, 14.0]);
        Ok(())
    }
}
