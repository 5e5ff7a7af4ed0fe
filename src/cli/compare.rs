//! `samesight compare`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::eval::{self, Condition, Evaluation, REPORT_FILE};
use crate::{output, report};

const COMPARISON_FILE: &str = "comparison.json";

#[derive(clap::Args)]
pub struct Args {
    /// Folders that eval or score wrote, the baseline first; NAME=DIR,DIR groups a condition's seeds
    #[arg(value_name = "DIR", required = true)]
    runs: Vec<String>,
    /// Give every metric and category as CSV: in this file, or in place of the table
    #[arg(long, value_name = "FILE")]
    csv: Option<Option<PathBuf>>,
    /// A folder for report.html and comparison.json
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace existing files
    #[arg(long)]
    overwrite: bool,
}

pub fn run(args: Args) -> Result<()> {
    let groups: Vec<_> = args.runs.iter().map(|argument| group(argument)).collect();
    let csv_file = args.csv.clone().flatten();
    if let Some(file) = &csv_file {
        ensure!(!file.is_dir(), "--csv took the folder {} for its file; put --csv last", file.display());
        output::refuse_existing(file, args.overwrite)?;
    }
    ensure!(groups.iter().flat_map(|(_, dirs)| dirs).count() > 1, "give at least two evaluations to compare");
    if let Some(out) = &args.out {
        let holds_evaluation = out.join(eval::SETTINGS_FILE).exists();
        ensure!(
            !holds_evaluation,
            "{} holds an evaluation and its report; choose another --out",
            out.display()
        );
        output::refuse_existing(&out.join(REPORT_FILE), args.overwrite)?;
        output::refuse_existing(&out.join(COMPARISON_FILE), args.overwrite)?;
    }

    let load = |dirs: &[&Path]| dirs.iter().map(|dir| Evaluation::load(dir)).collect::<Result<Vec<_>>>();
    let runs = groups.iter().map(|(_, dirs)| load(dirs)).collect::<Result<Vec<_>>>()?;
    let conditions: Vec<_> = (groups.iter().zip(&runs))
        .map(|((name, _), runs)| Condition { name: (*name).to_owned(), runs: runs.iter().collect() })
        .collect();
    let comparison = eval::compare_conditions(&conditions)?;

    if let Some(out) = &args.out {
        output::write_json(&out.join(COMPARISON_FILE), &comparison)?;
        report::comparison_page(&out.join(REPORT_FILE), &comparison)?;
    }
    if let Some(file) = &csv_file {
        output::write_atomically(file, |out| Ok(out.write_all(&report::comparison_csv(&comparison)?)?))?;
    }
    let mut stdout = io::stdout();
    if args.csv == Some(None) {
        comparison.caveats.iter().for_each(|caveat| eprintln!("Note: {caveat}"));
        return Ok(stdout.write_all(&report::comparison_csv(&comparison)?)?);
    }
    write!(stdout, "{}", report::comparison_text(&comparison))?;
    if let Some(out) = &args.out {
        writeln!(stdout, "\nReport: {}", out.join(REPORT_FILE).display())?;
    }
    Ok(())
}

/// Reads `DIR` or `NAME=DIR,DIR`. Sweeps name folders like `lr=1e-4,seed=0`, so one that exists wins.
fn group(argument: &str) -> (&str, Vec<&Path>) {
    match argument.split_once('=') {
        Some((name, dirs)) if !Path::new(argument).exists() => {
            let separator = |c| c == ',' && !Path::new(dirs).exists();
            (name, dirs.split(separator).map(Path::new).collect())
        }
        _ => (argument, vec![Path::new(argument)]),
    }
}
