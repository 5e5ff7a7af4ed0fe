//! `samesight data convert`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::data::{DataOptions, Dataset};
use crate::output::refuse_existing;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataOptions,
    /// The JSONL file to write; embedded images go into a folder beside it
    #[arg(long, value_name = "F.jsonl")]
    out: PathBuf,
    /// Replace an existing file
    #[arg(long)]
    overwrite: bool,
}

pub fn run(args: Args) -> Result<()> {
    refuse_existing(&args.out, args.overwrite)?;
    let mut dataset = Dataset::open(&args.data, &[])?;
    // Converting needs no pixels, so images are decoded only to find the rows to skip.
    if args.data.skip_bad {
        dataset = dataset.checked(|_| Ok(()))?;
    }
    dataset.save(&args.out, |_| ())?;
    Ok(writeln!(io::stdout(), "Wrote {} records to {}", dataset.len(), args.out.display())?)
}
