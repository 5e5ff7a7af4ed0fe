//! `samesight review`

use std::io::{self, Write};

use anyhow::Result;

use crate::data::DataOptions;
use crate::review::{Review, ReviewOptions};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataOptions,
    /// The port on 127.0.0.1; 0 takes any [default: 8642, or any if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Write the records that were accepted so far, and open no page
    #[arg(long, conflicts_with = "port")]
    export: bool,
    #[command(flatten)]
    options: ReviewOptions,
}

pub fn run(args: Args) -> Result<()> {
    let mut review = Review::open(&args.data, &args.options)?;
    if args.export {
        let counts = review.export()?;
        return Ok(writeln!(
            io::stdout(),
            "Wrote {} records to {} ({} of them edited; {} were discarded and {} are not reviewed)",
            counts.kept(),
            review.out.display(),
            counts.edited,
            counts.discarded,
            counts.pending
        )?);
    }
    let decisions = review.decisions.clone();
    let (server, counts) = review.serve(args.port)?;
    eprintln!(
        "{} of {} records are left to review. Each decision is saved at once in {}; Ctrl-C stops.",
        counts.pending,
        counts.total(),
        decisions.display()
    );
    writeln!(io::stdout(), "Open http://{}/", server.address)?;
    server.wait()
}
