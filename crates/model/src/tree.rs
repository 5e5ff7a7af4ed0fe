//! The prompt tree: sequences merged wherever they start alike.
//!
//! Views, their questions and their rollouts need no marking as such. They are what sequences
//! happen to share, and equal rollouts merge by the same rule.

use std::ops::Range;

use crate::prompt::Token;

pub(crate) struct Tree {
    /// In depth-first order.
    pub tokens: Vec<Token>,
    /// For each token, the rows of its subtree.
    pub seen_by: Vec<Range<u32>>,
    /// For each sequence, the rows of its tokens.
    pub paths: Vec<Vec<u32>>,
}

fn shared_length(a: &[Token], b: &[Token]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

impl Tree {
    /// Sequences merge with their predecessor, so pass them in the order that [`batches`] gives.
    pub fn new<'a>(sequences: impl IntoIterator<Item = &'a [Token]>) -> Self {
        let mut tree = Self { tokens: Vec::new(), seen_by: Vec::new(), paths: Vec::new() };
        let (mut previous, mut path): (&[Token], Vec<u32>) = (&[], Vec::new());
        for sequence in sequences {
            path.truncate(shared_length(previous, sequence));
            for &token in &sequence[path.len()..] {
                let row = tree.tokens.len() as u32;
                path.push(row);
                tree.tokens.push(token);
                tree.seen_by.push(row..row);
            }
            for &row in &path {
                tree.seen_by[row as usize].end = tree.tokens.len() as u32;
            }
            tree.paths.push(path.clone());
            previous = sequence;
        }
        tree
    }
}

/// Sorts `sequences` and cuts them into trees of bounded size, as lists of their indices.
///
/// A tree may always be twice as long as its first sequence: otherwise a prompt longer than
/// `max_tokens` would be computed again for each of its rollouts.
pub(crate) fn batches(sequences: &[&[Token]], max_tokens: usize, max_sequences: usize) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..sequences.len()).collect();
    order.sort_by_key(|&index| sequences[index]);
    let shared: Vec<usize> =
        order.windows(2).map(|two| shared_length(sequences[two[0]], sequences[two[1]])).collect();

    let (mut batches, mut start) = (Vec::new(), 0);
    while start < order.len() {
        let mut tokens = sequences[order[start]].len();
        let budget = max_tokens.max(2 * tokens);
        let mut end = start + 1;
        while end < order.len() && end - start < max_sequences {
            tokens += sequences[order[end]].len() - shared[end - 1];
            if tokens > budget {
                break;
            }
            end += 1;
        }
        // What the two sides of a cut share is computed twice, so cut where that is least.
        if end < order.len() {
            end = (start + (end - start).div_ceil(2)..=end)
                .rev()
                .min_by_key(|&cut| shared[cut - 1])
                .unwrap_or(end);
        }
        batches.push(order[start..end].to_vec());
        start = end;
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sequences(texts: &[&str]) -> Vec<Vec<Token>> {
        texts
            .iter()
            .map(|text| text.bytes().zip(0..).map(|(id, at)| Token::text(id.into(), at)).collect())
            .collect()
    }

    #[test]
    fn shared_starts_and_equal_sequences_merge() {
        let sequences = sequences(&["ab", "abc", "abc", "ad", "e"]);
        let tree = Tree::new(sequences.iter().map(Vec::as_slice));
        assert_eq!(tree.seen_by, [0..4, 1..3, 2..3, 3..4, 4..5]);
        assert_eq!(tree.paths, [vec![0, 1], vec![0, 1, 2], vec![0, 1, 2], vec![0, 3], vec![4]]);
    }

    #[test]
    fn batches_are_cut_between_views() {
        let sequences = sequences(&["bbb1", "aaa1", "bbb2", "aaa2", "bbb3", "aaa3"]);
        let slices: Vec<_> = sequences.iter().map(Vec::as_slice).collect();
        assert_eq!(batches(&slices, 11, 100), [[1, 3, 5], [0, 2, 4]]);
        assert_eq!(batches(&slices, 100, 100).len(), 1);
        assert_eq!(batches(&slices, 100, 1).len(), 6);
    }
}
