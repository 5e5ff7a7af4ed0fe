//! `samesight data synth`

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::Result;

use crate::generate::synth::{self, SynthOptions, benchmark};
use crate::output::refuse_existing;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: SynthOptions,
    /// Write the samesight benchmark: fixed train and test splits, the second in held-out wording
    #[arg(long, conflicts_with = "SynthOptions")]
    benchmark: bool,
    /// The folder for data.jsonl and the images
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace earlier results
    #[arg(long)]
    overwrite: bool,
}

pub fn run(Args { options, benchmark, out, overwrite }: Args) -> Result<()> {
    refuse_existing(&out, overwrite)?;
    let amount =
        |images: usize, pairs_each: usize| format!("{} pairs about {images} images", images * pairs_each);
    let (path, written) = if benchmark {
        let [test, train] = [benchmark::TEST_IMAGES, benchmark::TRAINING_IMAGES]
            .map(|images| amount(images, benchmark::PAIRS_PER_IMAGE));
        let version = benchmark::VERSION;
        (
            benchmark::generate(&out)?,
            format!("version {version} of the benchmark (test: {test}; train: {train})"),
        )
    } else {
        (synth::generate(&options, &out)?, amount(options.count, options.pairs_per_image))
    };
    Ok(writeln!(stdout(), "Wrote {written} to {}", path.display())?)
}
