//! `samesight data pairs`

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::data::{DataOptions, Dataset};
use crate::generate::pairs::{self, PairOptions};
use crate::output::refuse_existing;

#[derive(clap::Args)]
pub struct Args {
    /// The JSONL file to write
    #[arg(long, value_name = "F.jsonl")]
    out: PathBuf,
    /// Replace an existing file
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    options: PairOptions,
    #[command(flatten)]
    data: DataOptions,
}

pub fn run(Args { out, overwrite, options, data }: Args) -> Result<()> {
    refuse_existing(&out, overwrite)?;
    let mut dataset = Dataset::open(&data, &[])?;
    // The rules need no pixels, so images are decoded only to find the rows to skip.
    if data.skip_bad {
        dataset = dataset.checked(pairs::check)?;
    }
    let summary = pairs::generate(&dataset, &options, &out)
        .with_context(|| format!("cannot derive pairs from {}", data.data.display()))?;
    let (pairs, used, sources) = (summary.pairs(), summary.used, summary.sources);
    let outcome =
        format!("Wrote {pairs} pairs about {used} of {sources} images or tables to {}", out.display());
    Ok(writeln!(stdout(), "{summary}\n\n{outcome}")?)
}
