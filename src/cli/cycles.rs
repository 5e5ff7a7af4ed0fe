//! `samesight data cycles`

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::model::ModelArgs;
use crate::data::{DataOptions, Dataset};
use crate::generate::cycles::{CycleOptions, Maker};
use crate::generate::job;
use crate::prompt::PromptStyle;

#[derive(clap::Args)]
pub struct Args {
    /// The JSONL file to write; after an interruption, the same command continues it
    #[arg(long, value_name = "F.jsonl")]
    out: PathBuf,
    /// Replace an existing file
    #[arg(long)]
    overwrite: bool,
    /// Decides the samples
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    options: CycleOptions,
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    style: PromptStyle,
}

pub fn run(args: Args) -> Result<()> {
    job::check_output(&args.out, args.overwrite)?;
    let (data, style) = (Dataset::open(&args.data, &["train"])?, args.model.style(&args.style)?);
    let (model, writer) =
        (args.model.open()?, args.options.open_writer(args.model.image_size, &args.model.local)?);
    let writer = writer.as_deref();
    let maker = Maker { model: &*model, writer, options: &args.options, style: &style, seed: args.seed };
    let data = data.checked(|record| {
        ensure!(record.text.is_some(), "it has no text view; write one with `samesight data describe`");
        maker.check(record)
    })?;
    let counts = maker.make(&data, &args.out, args.overwrite)?;
    Ok(writeln!(stdout(), "{counts}\nWrote {}", args.out.display())?)
}
