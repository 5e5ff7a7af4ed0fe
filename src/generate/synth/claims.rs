//! Drawing claims so that their words say nothing about their answers.

use std::collections::HashSet;
use std::iter::repeat_with;
use std::ops::RangeInclusive;

use rand::prelude::*;

use crate::generate::pairs::claim::{Claim, Counted};

/// Calls `draw` until it has given `count` claims about different things, which it must be able to.
pub fn distinct(count: usize, draw: impl FnMut() -> Option<Claim>) -> Vec<Claim> {
    let mut seen = HashSet::new();
    repeat_with(draw).flatten().filter(|claim| seen.insert(claim.gist())).take(count).collect()
}

/// A claim about a `count` that was as likely as every other in `possible`.
pub fn count_claim(
    things: &Counted,
    count: usize,
    possible: RangeInclusive<usize>,
    rng: &mut impl Rng,
) -> Claim {
    let rival = possible.filter(|&rival| rival != count).choose(rng).expect("several counts are possible");
    Claim::about_count(things, count, [count, rival], rng)
}

/// `count` different items, in random order.
pub fn some_of<T: Clone>(items: &[T], count: usize, rng: &mut impl Rng) -> Vec<T> {
    let mut items = items.to_vec();
    items.shuffle(rng);
    items.truncate(count);
    items
}

/// [`some_of`], where the count is fixed.
pub fn pick<'a, T, const N: usize>(items: &'a [T], rng: &mut impl Rng) -> [&'a T; N] {
    let picked = some_of(&Vec::from_iter(items), N, rng);
    std::array::from_fn(|index| picked[index])
}
