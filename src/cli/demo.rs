//! `samesight demo`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::demo::{DemoOptions, demo};
use crate::eval::REPORT_FILE;
use crate::{output, report};

const FOLDER: &str = "samesight-demo";

#[derive(clap::Args)]
pub struct Args {
    /// The folder for the charts, both evaluations and the run [default: a new samesight-demo folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the demo in --out
    #[arg(long, requires = "out")]
    overwrite: bool,
    #[command(flatten)]
    options: DemoOptions,
}

pub fn run(args: Args) -> Result<()> {
    let numbered = (2..).map(|number| PathBuf::from(format!("{FOLDER}-{number}")));
    let unused = || std::iter::once(FOLDER.into()).chain(numbered).find(|folder| !folder.exists());
    let out = args.out.or_else(unused).unwrap_or_default();
    output::refuse_existing(&out, args.overwrite)?;
    let comparison = demo(&args.options, &out)?;

    let mut stdout = io::stdout();
    writeln!(stdout, "{}", report::comparison_text(&comparison))?;
    let mut changes = comparison.conditions.iter().filter_map(|condition| condition.changes.as_ref());
    match changes.find_map(|changes| changes.resolved_contradiction()) {
        Some(change) => writeln!(stdout, "A contradiction that went away:\n{}", report::change_text(change))?,
        None => writeln!(stdout, "No contradiction went away.")?,
    }
    writeln!(stdout, "Report: {}", out.join(REPORT_FILE).display())?;
    Ok(writeln!(stdout, "The trained model: --model {}", out.join("run").display())?)
}
