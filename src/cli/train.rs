//! `samesight train`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::RangedU64ValueParser;

use crate::eval::REPORT_FILE;
use crate::local::Worker;
use crate::report;
use crate::train::{self, Existing, TrainConfig};

#[derive(clap::Args)]
pub struct Args {
    /// The run's folder: weights, checkpoint, log, config and report
    #[arg(long, value_name = "DIR", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    /// Replace the run in --out
    #[arg(long)]
    overwrite: bool,
    /// Go on from the checkpoint in --out, or start where there is none; alone, it takes the run's options
    #[arg(long, conflicts_with = "overwrite")]
    resume: bool,
    /// Fetch the model, check everything, time a short trial and print the expected memory and time; writes no run
    #[arg(long)]
    dry_run: bool,
    /// With --dry-run, plan for this many processes [default: those that were started]
    #[arg(long, value_name = "N", requires = "dry_run", value_parser = RangedU64ValueParser::<usize>::new().range(1..=65_536))]
    ranks: Option<usize>,
    /// A TOML file whose keys are these options' names; a flag wins over the file
    #[arg(long = "config", id = "config", value_name = "F.toml")]
    _config: Option<PathBuf>,
    #[command(flatten)]
    settings: TrainConfig,
}

pub fn follow(args: &Args, worker: &mut Worker) -> Result<()> {
    train::save_on_signals()?;
    train::follow(&args.settings, worker)
}

pub fn run(args: Args) -> Result<()> {
    let existing = match (args.resume, args.overwrite) {
        (true, _) => Existing::Resume,
        (_, true) => Existing::Replace,
        _ => Existing::Refuse,
    };
    train::save_on_signals()?;
    let mut stdout = io::stdout();
    if args.dry_run {
        let out = args.out.as_deref().map(|out| (out, existing));
        return Ok(write!(stdout, "{}", train::dry_run(&args.settings, out, args.ranks)?)?);
    }
    let folder = args.out.context("--out is missing")?;
    let outcome = train::train(&args.settings, &folder, existing)?;
    if let Some(comparison) = &outcome.comparison {
        writeln!(stdout, "{}", report::comparison_text(comparison))?;
    }
    for note in &outcome.notes {
        writeln!(stdout, "{note}")?;
    }
    let out = folder.display();
    writeln!(
        stdout,
        "Trained {} steps. Use the result with --model {out}, or merge it with `samesight export`.",
        outcome.steps
    )?;
    Ok(writeln!(stdout, "Report: {}", folder.join(REPORT_FILE).display())?)
}
