//! `samesight score`

use std::path::PathBuf;

use anyhow::Result;

use crate::eval;

#[derive(clap::Args)]
pub struct Args {
    /// An evaluation's predictions.jsonl, or your own lines with id, question, gold and response
    predictions: PathBuf,
    /// The folder for the scored replies, metrics and report
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace the results in --out
    #[arg(long)]
    overwrite: bool,
}

pub fn run(args: Args) -> Result<()> {
    super::eval::print(&eval::score(&args.predictions, &args.out, args.overwrite)?, &args.out)
}
