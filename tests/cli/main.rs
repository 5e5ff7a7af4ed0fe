//! Tests that run the real binary.
mod data;
mod generate;
mod evaluation;
