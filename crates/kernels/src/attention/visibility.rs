//! Which queries see which keys.

use std::ops::Range;
use std::sync::OnceLock;

use super::blocks::Block;

/// Slots are skipped a page at a time, so keep those that the same queries see on the same pages.
pub const PAGE: usize = 64;

/// For each key slot, the run of query rows that sees it. Every query must see some key.
///
/// With a tree's tokens in depth-first order, a token is seen by exactly its own subtree.
pub struct Visibility {
    queries: usize,
    pub(crate) pages: Vec<Page>,
    pub(super) blocks: OnceLock<Vec<Block>>,
    #[cfg(feature = "cuda")]
    pub(crate) plan: OnceLock<crate::cuda::attention::Plan>,
}

/// Slot `i` is seen by the rows `first[i]..end[i]`.
pub(crate) struct Page {
    pub first: [u32; PAGE],
    pub end: [u32; PAGE],
    pub seen_by_some: Range<u32>,
    pub seen_whole_by: Range<u32>,
}

impl Visibility {
    /// An empty range marks a slot that is not in use.
    pub fn new(queries: usize, seen_by: &[Range<u32>]) -> Self {
        Self {
            queries,
            pages: seen_by.chunks(PAGE).map(Page::new).collect(),
            blocks: OnceLock::new(),
            #[cfg(feature = "cuda")]
            plan: OnceLock::new(),
        }
    }

    /// Every row sees every row.
    pub fn full(rows: usize) -> Self {
        Self::new(rows, &vec![0..rows as u32; rows])
    }

    pub(crate) fn queries(&self) -> usize {
        self.queries
    }

    pub(crate) fn slots(&self) -> usize {
        self.pages.len() * PAGE
    }

    /// The pages on which some of `rows` may see a key.
    pub(crate) fn pages_for(&self, rows: &Range<usize>) -> impl Iterator<Item = usize> {
        let rows = rows.start as u32..rows.end as u32;
        (0..self.pages.len()).filter(move |&page| overlap(&self.pages[page].seen_by_some, &rows))
    }

    pub(super) fn seen_by(&self, slot: usize) -> Range<u32> {
        let page = &self.pages[slot / PAGE];
        page.first[slot % PAGE]..page.end[slot % PAGE]
    }
}

impl Page {
    fn new(seen_by: &[Range<u32>]) -> Self {
        let first = std::array::from_fn(|slot| seen_by.get(slot).map_or(0, |rows| rows.start));
        let end = std::array::from_fn(|slot| seen_by.get(slot).map_or(0, |rows| rows.end));
        let used = seen_by.iter().filter(|rows| !rows.is_empty()).cloned();
        Self {
            first,
            end,
            seen_by_some: used.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default(),
            seen_whole_by: first.into_iter().fold(0, u32::max)..end.into_iter().fold(u32::MAX, u32::min),
        }
    }
}

pub(super) fn overlap(a: &Range<u32>, b: &Range<u32>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}
