//! Tests that run the real binary.
mod data;
mod evaluation;
mod generate;
