//! Making records: synthetic scenes, pairs, descriptions and cycles.

pub mod pairs;
pub mod synth;
