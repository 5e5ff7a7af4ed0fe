//! `samesight train`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::eval::REPORT_FILE;
use crate::local::Worker;
use crate::report;
use crate::train::{self, Existing, TrainConfig};

#[derive(clap::Args)]
pub struct Args {
    /// The run's folder: adapter, log, config and report
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace the run in --out
    #[arg(long)]
    overwrite: bool,
    /// Go on from the checkpoint in --out, or start where there is none; alone, it takes the run's options
    #[arg(long, conflicts_with = "overwrite")]
    resume: bool,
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
    let outcome = train::train(&args.settings, &args.out, existing)?;
    let mut stdout = io::stdout();
    if let Some(comparison) = &outcome.comparison {
        writeln!(stdout, "{}", report::comparison_text(comparison))?;
    }
    for note in &outcome.notes {
        writeln!(stdout, "{note}")?;
    }
    let out = args.out.display();
    writeln!(
        stdout,
        "Trained {} steps. Use the result with --model {out}, or merge it with `samesight export`.",
        outcome.steps
    )?;
    Ok(writeln!(stdout, "Report: {}", args.out.join(REPORT_FILE).display())?)
}
