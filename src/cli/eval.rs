//! `samesight eval`

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;

use super::judge::JudgeArgs;
use super::model::ModelArgs;
use super::out::{self, Out};
use crate::data::{DataOptions, Dataset, View};
use crate::eval::{self, EvalOptions, Evaluation, REPORT_FILE};
use crate::generate::propose::{self, BareImageOptions, BareImages};
use crate::prompt::PromptStyle;
use crate::report;

#[derive(clap::Args)]
#[command(mut_arg(
    "out",
    out::folder("The folder for the replies, metrics and report; a rerun continues there")
))]
pub struct Args {
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    out: Out,
    /// The views to ask about [default: all that a record has]
    #[arg(long, value_delimiter = ',')]
    views: Vec<View>,
    /// The control: ask each question about another record's image
    #[arg(long)]
    swap_images: bool,
    /// Decides how --swap-images swaps, and the pairs that a model writes
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    style: PromptStyle,
    #[command(flatten)]
    judge: JudgeArgs,
    #[command(flatten)]
    bare: BareImageOptions,
}

pub fn run(args: Args) -> Result<()> {
    let mut data = Dataset::open(&args.data, &["test", "testmini", "validation", "val", "dev"])?;
    let options = EvalOptions {
        style: args.model.style(&args.style)?,
        views: args.views,
        swap_images: args.swap_images,
        seed: args.seed,
        overwrite: args.out.overwrite,
        data_name: args.data.data.display().to_string(),
        ..EvalOptions::default()
    };
    let is_bare = propose::is_bare(&data, &args.bare)?;
    let (access, out) = (args.model.access(), &args.out.path);
    let (model, judge) = (args.model.open()?, args.judge.open(access)?);
    if is_bare {
        let (seed, max_new_tokens) = (args.seed, options.style.max_new_tokens);
        let images =
            BareImages { data: &data, options: &args.bare, model: &*model, access, seed, max_new_tokens };
        data = eval::audit_pairs(&images, &options, out)?;
    }
    let data = data.checked(|record| eval::check_prompts(record, &*model, &options))?;
    print(&eval::evaluate_into(&data, &*model, &options, out, judge.as_deref())?, out)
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
