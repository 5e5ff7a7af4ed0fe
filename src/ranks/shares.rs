//! Dividing work among the ranks.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

/// A rank for each `(key, cost)`. Items with equal keys get one rank, and the ranks' costs are
/// about even. Every rank that calls this with the same items gets the same answer.
pub fn assign<K: Eq + Hash>(items: &[(K, usize)]) -> Vec<usize> {
    assign_among(super::size(), items)
}

/// The dearest group first, each to the rank with the least so far.
fn assign_among<K: Eq + Hash>(ranks: usize, items: &[(K, usize)]) -> Vec<usize> {
    // A group goes by the place of its first item.
    let (mut firsts, mut costs) = (HashMap::new(), vec![0; items.len()]);
    for (place, (key, cost)) in items.iter().enumerate() {
        costs[*firsts.entry(key).or_insert(place)] += cost;
    }
    let mut groups: Vec<usize> = firsts.values().copied().collect();
    groups.sort_unstable_by_key(|&group| (Reverse(costs[group]), group));

    let (mut loads, mut owners) = (vec![0; ranks], vec![0; items.len()]);
    for group in groups {
        owners[group] = (0..ranks).min_by_key(|&rank| loads[rank]).unwrap_or_default();
        loads[owners[group]] += costs[group];
    }
    items.iter().map(|(key, _)| owners[firsts[key]]).collect()
}

#[cfg(test)]
mod tests {
    use super::assign_among;

    #[test]
    fn equal_keys_stay_together_and_costs_even_out() {
        let items = [('a', 1), ('b', 3), ('a', 1), ('c', 5), ('d', 2), ('b', 1), ('e', 1)];
        assert_eq!(assign_among(2, &items), [1, 1, 1, 0, 0, 1, 1]);
        assert_eq!(assign_among(1, &items), [0; 7]);
        assert_eq!(assign_among(4, &items[..2]), [1, 0]);
    }
}
