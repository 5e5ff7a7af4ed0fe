//! Tests that run the real binary.
mod api;
mod data;
mod evaluation;
mod generate;
mod propose;
mod review;
mod training;
