//! Finds where a vision-language model contradicts itself, and trains that away.

pub mod answer;
pub mod cli;
pub mod data;
pub mod demo;
pub mod eval;
pub mod generate;
pub mod local;
pub mod open;
pub mod output;
pub mod progress;
pub mod prompt;
pub mod ranks;
pub mod remote;
pub mod report;
pub mod respond;
pub mod review;
pub mod seed;
pub mod train;
