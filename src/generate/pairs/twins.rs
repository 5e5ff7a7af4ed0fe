//! Choosing what to ask about photos, so that knowing the world does not help without looking.
//!
//! Questions come as twins: the same words, put to two photos that answer them differently. So
//! "Is there a person?" and "Is the bus higher up than the car?" are each true half of the time.
//! Only left and right, about which the world says little, may be asked once without a twin.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use rand::prelude::*;
use rayon::prelude::*;

use super::claim::{Claim, Counted, Family};
use super::nouns::Noun;
use super::photo::{Nouns, Photo, Topic};
use crate::data::Record;
use crate::seed;

/// How many of the labels most often seen with a label are plausible beside it.
const COMPANIONS: usize = 24;
/// How plausible a label is beside its kin, as if they were together in this share of photos.
const KIN_SHARE: f64 = 0.1;

/// For each outcome of a topic, the photos that have it, the most suitable last.
type Pool = BTreeMap<usize, Vec<usize>>;

/// Up to `per_image` pairs about each photo.
pub fn pairs(photos: &[&Photo], per_image: usize, seed: u64) -> Vec<Vec<Record>> {
    let labels: BTreeSet<&str> = photos.iter().flat_map(|photo| photo.labels()).collect();
    let nouns: Nouns = labels.into_par_iter().map(|label| (label, Noun::new(label))).collect();
    let rng = &mut seed::rng(seed, "twins", &[]);
    let mut topics: Vec<_> = pools(photos, &nouns, rng).into_iter().collect();
    topics.shuffle(rng);
    // Presence is plentiful, and must not crowd out the rest.
    topics.sort_by_key(|(topic, _)| matches!(topic, Topic::One(Family::Present, _)));

    let mut picker = Picker { pairs: vec![Vec::new(); photos.len()], per_image, count_uses: HashMap::new() };
    // Topics take turns, so that common labels do not use up the photos.
    while !topics.is_empty() {
        topics.retain_mut(|(topic, pool)| {
            let picked = picker.pick(*topic, pool, rng);
            let wording_seed = rng.random();
            for &(outcome, photo) in &picked {
                let rng = &mut seed::rng(wording_seed, "wording", &[]);
                let rivals = [picked[0].0, picked[picked.len() - 1].0];
                picker.pairs[photo].push(claim(*topic, outcome, rivals, &nouns, rng).pair(rng));
            }
            picked.len() == 2
        });
    }
    picker.pairs
}

fn pools<'a>(photos: &[&'a Photo], nouns: &Nouns<'a>, rng: &mut impl Rng) -> BTreeMap<Topic<'a>, Pool> {
    let companions = companions(photos, nouns);
    let weighed_facts = |photo: &&'a Photo| {
        let mut plausibility: BTreeMap<&str, f64> = BTreeMap::new();
        for &(label, share) in photo.labels().flat_map(|label| &companions[label]) {
            *plausibility.entry(label).or_default() += share;
        }
        let absent = plausibility.into_iter().filter(|(label, _)| photo.lacks(&nouns[label], nouns));
        let absences = absent.flat_map(|(label, weight)| {
            [Topic::One(Family::Present, label), Topic::Count(label)].map(|topic| ((topic, 0), weight))
        });
        photo.facts(nouns).into_iter().map(|fact| (fact, 0.0)).chain(absences).collect::<Vec<_>>()
    };
    let facts: Vec<_> = photos.par_iter().map(weighed_facts).collect();
    let numbered = facts.into_iter().enumerate();
    let mut facts: Vec<_> =
        numbered.flat_map(|(photo, facts)| facts.into_iter().map(move |f| (f, photo))).collect();
    facts.shuffle(rng);
    facts.sort_by(|((_, a), _), ((_, b), _)| a.total_cmp(b));
    let mut pools: BTreeMap<Topic, Pool> = BTreeMap::new();
    for (((topic, outcome), _), photo) in facts {
        pools.entry(topic).or_default().entry(outcome).or_default().push(photo);
    }
    pools
}

/// For each label, others that are plausible beside it, with the share of its photos that have them.
fn companions<'a>(photos: &[&'a Photo], nouns: &Nouns<'a>) -> HashMap<&'a str, Vec<(&'a str, f64)>> {
    let mut together: HashMap<&str, BTreeMap<&str, u32>> = HashMap::new();
    for photo in photos {
        for label in photo.labels() {
            let counts = together.entry(label).or_default();
            photo.labels().for_each(|other| *counts.entry(other).or_default() += 1);
        }
    }
    let plausible_beside = |(label, counts): (&'a str, BTreeMap<&'a str, u32>)| {
        let total = f64::from(counts[label]);
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_by_key(|&(_, count)| Reverse(count));
        let seen =
            counts.into_iter().take(COMPANIONS).map(|(other, count)| (other, f64::from(count) / total));
        let kin =
            nouns[label].kin.iter().filter(|kin| nouns.contains_key(**kin)).map(|&kin| (kin, KIN_SHARE));
        // Where a label is never seen with another, as in a data set of single objects, any will do.
        let next = nouns.range(label..).chain(nouns).skip(1).take(2).map(|(&other, _)| (other, 0.0));
        (label, seen.chain(kin).chain(next).collect())
    };
    together.into_iter().map(plausible_beside).collect()
}

struct Picker {
    pairs: Vec<Vec<Record>>,
    per_image: usize,
    /// How often each count has been an answer.
    count_uses: HashMap<usize, usize>,
}

impl Picker {
    /// Takes outcomes with their photos from `pool`: twins, a last single one, or none.
    fn pick(&mut self, topic: Topic, pool: &mut Pool, rng: &mut impl Rng) -> Vec<(usize, usize)> {
        pool.retain(|_, photos| {
            while photos.pop_if(|photo| !self.has_room(*photo, topic)).is_some() {}
            !photos.is_empty()
        });
        let mut outcomes: Vec<usize> = pool.keys().copied().collect();
        match topic {
            Topic::Count(_) => outcomes = self.rarest_counts(outcomes, rng),
            Topic::One(Family::OnTheLeft, _) | Topic::Two(Family::LeftOf, ..) => {}
            _ if outcomes.len() < 2 => outcomes.clear(),
            _ => {}
        }
        outcomes.into_iter().filter_map(|outcome| Some((outcome, pool.get_mut(&outcome)?.pop()?))).collect()
    }

    /// No category may take more than half of a photo's pairs.
    fn has_room(&self, photo: usize, topic: Topic) -> bool {
        let family = match topic {
            Topic::One(family, _) | Topic::Two(family, ..) => family,
            Topic::Count(_) => Family::Exactly,
        };
        let pairs = &self.pairs[photo];
        let alike = pairs.iter().filter(|pair| pair.category.as_deref() == Some(family.category()));
        pairs.len() < self.per_image && alike.count() < self.per_image.div_ceil(2)
    }

    /// Two of `counts`, or none. One is above 1, as 0 against 1 only tests presence.
    fn rarest_counts(&mut self, mut counts: Vec<usize>, rng: &mut impl Rng) -> Vec<usize> {
        counts.shuffle(rng);
        counts.sort_by_key(|count| self.count_uses.get(count));
        let several = counts.iter().find(|&&count| count > 1);
        let rival = counts.iter().find(|&count| Some(count) != several);
        let both = several.zip(rival).map_or(Vec::new(), |(&several, &rival)| vec![several, rival]);
        both.iter().for_each(|&count| *self.count_uses.entry(count).or_default() += 1);
        both
    }
}

fn claim(topic: Topic, outcome: usize, rivals: [usize; 2], nouns: &Nouns, rng: &mut impl Rng) -> Claim {
    let about = |family, label: &str| {
        let noun = &nouns[label];
        let claim = Claim::new(family, outcome == 1);
        claim.with("a", &noun.one).with("an_a", noun.with_article()).with("things", &noun.many)
    };
    match topic {
        Topic::One(family, a) => about(family, a),
        Topic::Two(family, a, b) => about(family, a).with("b", &nouns[b].one),
        Topic::Count(label) => {
            let things = Counted { one: &nouns[label].one, many: &nouns[label].many, place: "the image" };
            Claim::about_count(&things, outcome, rivals, rng)
        }
    }
}
