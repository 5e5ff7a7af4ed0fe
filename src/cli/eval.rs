//! `samesight eval`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::judge::JudgeArgs;
use super::model::ModelArgs;
use crate::data::{DataOptions, Dataset, View};
use crate::eval::{self, EvalOptions, Evaluation, REPORT_FILE};
use crate::prompt::PromptStyle;
use crate::report;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataOptions,
    /// The folder for the replies, metrics and report; a rerun continues there
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The views to ask about [default: all that a record has]
    #[arg(long, value_delimiter = ',')]
    views: Vec<View>,
    /// The control: ask each question about another record's image
    #[arg(long)]
    swap_images: bool,
    /// Decides how --swap-images swaps
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Discard the replies saved in --out
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    style: PromptStyle,
    #[command(flatten)]
    judge: JudgeArgs,
}

pub fn run(args: Args) -> Result<()> {
    let data = Dataset::open(&args.data, &["test", "testmini", "validation", "val", "dev"])?;
    let options = EvalOptions {
        style: args.model.style(&args.style)?,
        views: args.views,
        swap_images: args.swap_images,
        seed: args.seed,
        overwrite: args.overwrite,
        data_name: args.data.data.display().to_string(),
        ..EvalOptions::default()
    };
    let model = args.model.open()?;
    let data = data.checked(|record| eval::check_prompts(record, &*model, &options))?;
    let judge = args.judge.open(Some(&args.model))?;
    print(&eval::evaluate_into(&data, &*model, &options, &args.out, judge.as_deref())?, &args.out)
}

/// Prints the results, and fails if any call did.
pub(super) fn print(evaluation: &Evaluation, out: &Path) -> Result<()> {
    let page = out.join(REPORT_FILE);
    let printed =
        writeln!(io::stdout(), "{}\nReport: {}", report::evaluation_text(evaluation), page.display());
    // First, so that a closed pipe does not hide the failure.
    evaluation.ensure_complete()?;
    Ok(printed?)
}
