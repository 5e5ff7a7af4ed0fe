//! `samesight data synth`

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::Result;

use crate::generate::synth::{self, SynthOptions};
use crate::output::refuse_existing;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: SynthOptions,
    /// The folder for data.jsonl and the images
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace earlier results
    #[arg(long)]
    overwrite: bool,
}

pub fn run(Args { options, out, overwrite }: Args) -> Result<()> {
    refuse_existing(&out, overwrite)?;
    let path = synth::generate(&options, &out)?;
    let pairs = options.count * options.pairs_per_image;
    Ok(writeln!(stdout(), "Wrote {pairs} pairs about {} images to {}", options.count, path.display())?)
}
