//! Trains with a reward of your own: right and brief.
//!
//! `cargo run --release --example own_method -- data.jsonl --model M --out run`

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use clap::builder::Resettable::Reset;
use samesight::data::{Dataset, Record};
use samesight::local::LocalModel;
use samesight::train::methods::{Group, Method, Rollout};
use samesight::train::{TrainConfig, train_model};

struct Brief;

impl Method for Brief {
    fn reads_labels(&self) -> bool {
        true
    }

    fn rewards(&self, record: &Record, group: &Group, _all: &[Group]) -> Vec<f32> {
        let question = &record.questions[group.ask.question];
        let reward =
            |rollout: &Rollout| f32::from(rollout.is_correct(question)) - 0.01 * rollout.tokens.len() as f32;
        group.rollouts.iter().map(reward).collect()
    }
}

#[derive(Parser)]
// With a method of your own, `--method` only names the run and chooses the validation's score.
#[command(mut_arg("method", |method| method.default_value("accuracy").required_unless_present(Reset)))]
struct Args {
    /// The run's folder, which must be new
    #[arg(long)]
    out: PathBuf,
    #[command(flatten)]
    config: TrainConfig,
}

fn main() -> Result<()> {
    let Args { out, config } = Args::parse();
    config.options.check()?;
    anyhow::ensure!(!out.exists(), "{} already exists", out.display());
    let data = Dataset::open(&config.data, &["train"])?;
    let mut model = LocalModel::open(&config.model, config.image_size, &config.local)?;
    let outcome = train_model(&mut model, &data, &Brief, &config, &out)?;
    println!("Trained {} steps into {}", outcome.steps, out.display());
    Ok(())
}
