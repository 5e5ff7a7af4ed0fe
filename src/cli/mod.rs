//! Arguments in, one library call, results out.

mod ask;
mod check;
mod check_device;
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
mod out;
mod pairs;
mod review;
mod score;
mod split;
mod synth;
mod templates;
mod train;

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{CommandFactory, Parser, Subcommand};

use crate::local::Worker;
use crate::ranks;
use crate::train::Stopped;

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
    /// Accept, edit or discard pairs in a local web page
    Review(review::Args),
    /// Measure a model's accuracy and find its contradictions
    Eval(Box<eval::Args>),
    /// Score saved replies again, without the model
    Score(score::Args),
    /// Compare evaluations with the first, on the questions that they share
    Compare(compare::Args),
    /// Train with GRPO: a LoRA adapter, or the model in full
    Train(Box<train::Args>),
    /// Write a run's model as a Hugging Face folder, with any adapter merged in
    Export(export::Args),
    /// Check that every operation gives right results on this GPU or CPU
    CheckDevice(check_device::Args),
}

#[derive(Subcommand)]
enum DataCommand {
    /// Draw charts, tables, shop pages and scenes, with pairs of questions that are right by construction
    Synth(synth::Args),
    /// Derive pairs of equivalent questions from boxes or tables, or have a model write them
    Pairs(Box<pairs::Args>),
    /// Write out the prompts and categories of `data pairs --model`, for you to edit
    Templates(templates::Args),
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

impl Command {
    fn read() -> Result<Self> {
        let arguments = config_file::expand(Cli::command(), std::env::args_os().collect())?;
        Ok(Cli::try_parse_from(arguments)?.command)
    }

    fn can_use_ranks(&self) -> bool {
        use DataCommand::{Cycles, Describe, Pairs};
        matches!(self, Self::Train(_) | Self::Eval(_) | Self::Data(Describe(_) | Cycles(_) | Pairs(_)))
    }
}

fn run() -> Result<()> {
    ranks::join()?;
    if !ranks::is_leader() {
        return work().with_context(|| format!("rank {}", ranks::rank()));
    }
    let command = Command::read()?;
    ensure!(
        ranks::size() == 1 || command.can_use_ranks(),
        "this command runs in one process; start it without mpirun or srun, or with one rank"
    );
    match command {
        Command::Demo(args) => demo::run(args),
        Command::Ask(args) => ask::run(*args),
        Command::Train(args) => train::run(*args),
        Command::Export(args) => export::run(args),
        Command::CheckDevice(args) => check_device::run(args),
        Command::Review(args) => review::run(args),
        Command::Eval(args) => eval::run(*args),
        Command::Score(args) => score::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Data(command) => match command {
            DataCommand::Synth(args) => synth::run(args),
            DataCommand::Pairs(args) => pairs::run(*args),
            DataCommand::Templates(args) => templates::run(args),
            DataCommand::Describe(args) => describe::run(*args),
            DataCommand::Cycles(args) => cycles::run(*args),
            DataCommand::Convert(args) => convert::run(args),
            DataCommand::Check(args) => check::run(args),
            DataCommand::Split(args) => split::run(args),
        },
    }
}

/// What the ranks other than the leader do.
fn work() -> Result<()> {
    let mut worker = Worker::default();
    // Training is the one task that needs this rank's own arguments, which the leader has checked.
    if let Some(()) = worker.serve(None)?
        && let Command::Train(args) = Command::read()?
    {
        train::follow(&args, &mut worker)?;
    }
    Ok(())
}

/// Runs the command line.
pub fn main() -> ExitCode {
    let status = run().map_or_else(report, |()| 0);
    ranks::leave(status);
    status.into()
}

/// Prints `error`, and returns the exit status.
fn report(error: anyhow::Error) -> u8 {
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        usage.print().ok();
        return usage.exit_code() as u8;
    }
    if let Some(stopped) = error.downcast_ref::<Stopped>() {
        eprintln!("{stopped}");
        return 128 + stopped.signal as u8;
    }
    if is_closed_pipe(&error) {
        return 0;
    }
    eprintln!("error: {error:#}");
    1
}

/// `samesight ... | head` is no failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
