//! `samesight export`

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use minijinja::context;
use samesight_model::Checkpoint;

use crate::data::{Question, Record, View};
use crate::local::{self, Precision, Provenance};
use crate::output;

/// How the names start of an earlier model's files that a loader would prefer to the new ones.
const OVERRIDING_FILES: [&str; 5] =
    ["model.safetensors", "model-0", "chat_template.", "processor_config.json", "samesight.json"];

#[derive(clap::Args)]
pub struct Args {
    /// A run or adapter folder
    run: String,
    /// The folder for the merged model
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// f32 keeps all that was learnt; bf16 is half the size and keeps it only on average
    #[arg(long, value_enum, default_value_t = Precision::F32)]
    dtype: Precision,
    /// Replace the model in --out
    #[arg(long)]
    overwrite: bool,
}

pub fn run(args: Args) -> Result<()> {
    output::refuse_existing(&args.out, args.overwrite)?;
    ensure!(Path::new(&args.run).is_dir(), "there is no folder {}", args.run);
    let checkpoint = local::locate(&args.run)?;
    let provenance = Provenance::of(&args.run)?;
    ensure!(
        checkpoint.adapter.is_some() || provenance.is_some(),
        "{} has no adapter or trained model; name the folder that `samesight train` wrote",
        args.run
    );
    let is_base = fs::canonicalize(&args.out).is_ok_and(|out| out == Path::new(&checkpoint.base));
    ensure!(
        !is_base,
        "{} holds the weights that the export is made from; choose another --out",
        args.out.display()
    );

    // Staged, so that a full disk leaves no half of a model under the final names.
    let write = || {
        fs::create_dir_all(&args.out)?;
        let staged = tempfile::tempdir_in(&args.out)?;
        let image_size = provenance.as_ref().and_then(|trained| trained.image_size);
        samesight_model::export(&checkpoint, staged.path(), args.dtype.into(), image_size)?;
        provenance.iter().try_for_each(|provenance| provenance.save(staged.path()))?;
        for old in fs::read_dir(&args.out)? {
            let old = old?;
            if OVERRIDING_FILES.iter().any(|start| old.file_name().to_string_lossy().starts_with(start)) {
                fs::remove_file(old.path())?;
            }
        }
        for file in fs::read_dir(staged.path())? {
            let file = file?;
            fs::rename(file.path(), args.out.join(file.file_name()))?;
        }
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot export to {}", args.out.display()))?;
    Ok(writeln!(io::stdout(), "{}", serving_advice(&args, &checkpoint, provenance.as_ref())?)?)
}

fn serving_advice(args: &Args, checkpoint: &Checkpoint, provenance: Option<&Provenance>) -> Result<String> {
    let example = |trained: &Provenance, choices: &[&str]| {
        let choices = choices.iter().map(|&choice| choice.to_owned()).collect();
        let question = Question { question: "QUESTION".to_owned(), choices, ..Question::default() };
        anyhow::Ok(trained.prompt.prompt(&Record::default(), View::Image, &question)?.text)
    };
    let values = context! {
        out => args.out.display().to_string(),
        dtype => if args.dtype == Precision::F32 { "float32" } else { "bfloat16" },
        image_size => provenance.and_then(|trained| trained.image_size),
        bounds_only_area => checkpoint.bounds_only_area(),
        max_tokens => provenance.map(|trained| trained.prompt.decoding(0.0).max_new_tokens),
        open => provenance.map(|trained| example(trained, &[])).transpose()?,
        choice => provenance.map(|trained| example(trained, &["FIRST", "SECOND"])).transpose()?,
    };
    Ok(minijinja::Environment::new().render_str(include_str!("serving.txt"), values)?)
}
