//! Arguments in, one library call, results out.

mod ask;
mod check;
mod compare;
mod config_file;
mod convert;
mod cycles;
mod demo;
mod describe;
mod eval;
mod export;
mod judge;
pub mod model;
mod optional_model;
mod pairs;
mod score;
mod split;
mod synth;
mod train;

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

/// Finds where a vision-language model contradicts itself, and trains that away.
#[derive(Parser)]
#[command(name = "samesight", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Measure, train and measure again on generated charts
    Demo(demo::Args),
    /// Put one question to a model
    Ask(Box<ask::Args>),
    /// Make, convert and check data
    #[command(subcommand)]
    Data(DataCommand),
    /// Measure a model's accuracy and find its contradictions
    Eval(Box<eval::Args>),
    /// Score saved replies again, without the model
    Score(score::Args),
    /// Compare evaluations with the first, on the questions that they share
    Compare(compare::Args),
    /// Train a LoRA adapter with GRPO
    Train(Box<train::Args>),
    /// Merge a run's adapter into a Hugging Face folder
    Export(export::Args),
}

#[derive(Subcommand)]
enum DataCommand {
    /// Draw charts, with pairs of questions that are right by construction
    Synth(synth::Args),
    /// Derive pairs of equivalent questions from boxes or tables
    Pairs(pairs::Args),
    /// Have a model write a text view for each image
    Describe(Box<describe::Args>),
    /// Have a model write questions that lead back to its own answers, for --method cycle
    Cycles(Box<cycles::Args>),
    /// Write any supported layout as JSONL records
    Convert(convert::Args),
    /// Decode every image, list the bad rows and show what the data holds
    Check(check::Args),
    /// Divide records into training and test files, by image
    Split(split::Args),
}

fn run() -> Result<()> {
    let arguments = config_file::expand(Cli::command(), std::env::args_os().collect())?;
    match Cli::parse_from(arguments).command {
        Command::Demo(args) => demo::run(args),
        Command::Ask(args) => ask::run(*args),
        Command::Train(args) => train::run(*args),
        Command::Export(args) => export::run(args),
        Command::Eval(args) => eval::run(*args),
        Command::Score(args) => score::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Data(command) => match command {
            DataCommand::Synth(args) => synth::run(args),
            DataCommand::Pairs(args) => pairs::run(args),
            DataCommand::Describe(args) => describe::run(*args),
            DataCommand::Cycles(args) => cycles::run(*args),
            DataCommand::Convert(args) => convert::run(args),
            DataCommand::Check(args) => check::run(args),
            DataCommand::Split(args) => split::run(args),
        },
    }
}

/// Runs the command line.
pub fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// `samesight ... | head` is no failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
