//! `samesight data describe`

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::Result;

use super::model::ModelArgs;
use crate::data::{DataOptions, Dataset};
use crate::generate::describe::{DescribeOptions, Described, describe};
use crate::generate::job;

#[derive(clap::Args)]
pub struct Args {
    /// The JSONL file to write; after an interruption, the same command continues it
    #[arg(long, value_name = "F.jsonl")]
    out: PathBuf,
    /// Replace an existing file
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    options: DescribeOptions,
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    model: ModelArgs,
}

pub fn run(Args { out, overwrite, options, data, model }: Args) -> Result<()> {
    job::check_output(&out, &data.data, overwrite)?;
    let (data, model) = (Dataset::open(&data, &[])?, model.open()?);
    let data = data.checked(|record| options.check(record, &*model))?;
    let Described { described, cut_off, empty, unchanged } =
        describe(&data, &*model, &options, &out, overwrite)?;
    writeln!(
        stdout(),
        "Wrote {} records to {}: {described} described, {unchanged} as they were.",
        data.len(),
        out.display()
    )?;
    if cut_off > 0 {
        writeln!(
            stdout(),
            "{cut_off} descriptions reached --max-new-tokens and end at their last whole sentence."
        )?;
    }
    if empty > 0 {
        writeln!(stdout(), "{empty} records got no description, as the model wrote nothing.")?;
    }
    Ok(())
}
