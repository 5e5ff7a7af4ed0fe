//! `samesight data describe`

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::Result;

use super::model::ModelArgs;
use crate::data::{DataOptions, Dataset};
use crate::generate::describe::{DescribeOptions, describe};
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
    job::check_output(&out, overwrite)?;
    let (data, model) = (Dataset::open(&data, &[])?, model.open()?);
    let data = data.checked(|record| options.check(record, &*model))?;
    let counts = describe(&data, &*model, &options, &out, overwrite)?;
    writeln!(stdout(), "{counts}\nWrote {}", out.display())?;
    Ok(())
}
