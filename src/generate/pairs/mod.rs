//! Pairs of equivalent questions, derived by rules.

pub(super) mod claim;
#[cfg(test)]
pub(super) mod oracle;
pub(super) mod series;
