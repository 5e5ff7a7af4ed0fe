//! `samesight data split`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::data::{DataOptions, Dataset};
use crate::output::refuse_existing;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataOptions,
    /// The folder for train.jsonl, test.jsonl and val.jsonl
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The share of the images for test.jsonl
    #[arg(long, value_name = "SHARE", default_value_t = 0.2)]
    test: f64,
    /// The share of the images for val.jsonl
    #[arg(long, value_name = "SHARE", default_value_t = 0.0)]
    val: f64,
    /// Decides which images go where
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Replace existing files
    #[arg(long)]
    overwrite: bool,
}

pub fn run(args: Args) -> Result<()> {
    let held_out = args.test + args.val;
    ensure!(
        args.test >= 0.0 && args.val >= 0.0 && held_out > 0.0 && held_out < 1.0,
        "--test and --val are shares, such as 0.2, whose sum must be above 0 and below 1"
    );
    let [train_file, val_file, test_file] =
        ["train", "val", "test"].map(|name| args.out.join(format!("{name}.jsonl")));
    for file in [&train_file, &val_file, &test_file] {
        refuse_existing(file, args.overwrite)?;
    }
    for (file, share) in [(&val_file, args.val), (&test_file, args.test)] {
        let stale = share == 0.0 && file.exists();
        ensure!(!stale, "{} would overlap the new split; remove it or choose another --out", file.display());
    }
    let dataset = Dataset::open(&args.data, &["train"])?.checked(|_| Ok(()))?;
    let copies = dataset.resaved_copies()?;
    let (rest, test) = dataset.split_keeping(&copies, args.test, args.seed)?;
    let (train, val) = rest.split_keeping(&copies, args.val / (1.0 - args.test), args.seed)?;

    let mut report = String::new();
    for (file, part) in [(train_file, train), (val_file, val), (test_file, test)] {
        if !part.is_empty() {
            // The split that a record came from would contradict the one it is in now.
            part.save(&file, |record| drop(record.extra.shift_remove("split")))?;
            report += &format!("Wrote {} records to {}\n", part.len(), file.display());
        }
    }
    Ok(write!(io::stdout(), "{report}")?)
}
