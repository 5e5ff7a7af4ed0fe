//! `samesight score`

use std::path::PathBuf;

use anyhow::Result;

use super::judge::JudgeArgs;
use crate::eval;
use crate::open::Access;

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
    #[command(flatten)]
    judge: JudgeArgs,
}

pub fn run(args: Args) -> Result<()> {
    let judge =
        args.judge.open(Access { image_size: None, local: &Default::default(), api: &Default::default() })?;
    super::eval::print(
        &eval::score(&args.predictions, &args.out, args.overwrite, judge.as_deref())?,
        &args.out,
    )
}
