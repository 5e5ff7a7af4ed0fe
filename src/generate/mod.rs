//! Making records: synthetic scenes, pairs, descriptions and cycles.

pub mod cycles;
pub mod describe;
pub mod job;
pub mod pairs;
pub mod propose;
pub mod synth;
