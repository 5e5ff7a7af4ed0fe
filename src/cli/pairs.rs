//! `samesight data pairs`

use std::io::{Write, stdout};

use anyhow::{Context, Result, ensure};

use super::model::ModelArgs;
use super::optional_model::OptionalModel;
use super::out::{self, Out};
use crate::data::{DataOptions, Dataset};
use crate::generate::job;
use crate::generate::pairs::{self, PairOptions};
use crate::generate::propose::{Effort, ProposeOptions, Proposer};

#[derive(clap::Args)]
#[command(mut_arg("out", out::file("The JSONL file to write; with --model, the same command continues it")))]
pub struct Args {
    #[command(flatten)]
    out: Out,
    #[command(flatten)]
    options: PairOptions,
    /// Longest reply, in tokens, for a model that thinks first [default: what each request needs]
    #[arg(long, value_name = "N", requires = "model")]
    max_new_tokens: Option<usize>,
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    propose: ProposeOptions,
    #[command(flatten)]
    model: OptionalModel,
}

pub fn run(args: Args) -> Result<()> {
    let summary = match &args.model.0 {
        Some(model) => by_model(&args, model)?,
        None => by_rules(&args)?,
    };
    Ok(writeln!(stdout(), "{summary} to {}", args.out.path.display())?)
}

fn by_rules(Args { out, options, data, propose, .. }: &Args) -> Result<String> {
    ensure!(
        *propose == ProposeOptions::default(),
        "--about, --categories, --form and --templates need --model"
    );
    out.refuse_existing()?;
    let mut dataset = Dataset::open(data, &[])?;
    // The rules need no pixels, so images are decoded only to find the rows to skip.
    if data.skip_bad {
        dataset = dataset.checked(pairs::check)?;
    }
    let summary = pairs::generate(&dataset, options, &out.path)
        .with_context(|| format!("cannot derive pairs from {}", data.data.display()))?;
    let (pairs, used, sources) = (summary.pairs(), summary.used, summary.sources);
    Ok(format!("{summary}\n\nWrote {pairs} pairs about {used} of {sources} images or tables"))
}

fn by_model(
    Args { out, options, data, propose, max_new_tokens, .. }: &Args,
    model: &ModelArgs,
) -> Result<String> {
    job::check_output(&out.path, out.overwrite)?;
    let (data, model) = (Dataset::open(data, &[])?, model.open()?);
    let effort = Effort { per_image: options.per_image, seed: options.seed, max_new_tokens: *max_new_tokens };
    let proposer = Proposer::new(&*model, propose, effort)?;
    let sources = proposer.sources(&data)?;
    eprintln!("{}.", proposer.forecast(sources.len()));
    let counts = proposer.make(&sources, &out.path, out.overwrite)?;
    Ok(format!("{counts}\n\nWrote {} pairs about {} images", counts.kept(), counts.images))
}
