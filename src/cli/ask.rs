//! `samesight ask`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use samesight_model::Request;

use super::model::ModelArgs;
use crate::data::{ImageSource, Question, Record, View};
use crate::local::Provenance;
use crate::prompt::PromptStyle;
use crate::respond::{Decoding, Prompt};

const FREE_REPLY_TOKENS: usize = 512;

#[derive(clap::Args)]
pub struct Args {
    /// It is put as it stands, unless --instruction, --reasoning or the model's run adds to it
    question: String,
    /// An image to show; repeat it for several
    #[arg(long = "image", value_name = "F")]
    images: Vec<PathBuf>,
    /// 0 is greedy
    #[arg(long, value_name = "T", default_value_t = 0.0)]
    temperature: f32,
    /// Decides the reply where --temperature is above 0
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    style: PromptStyle,
}

pub fn run(args: Args) -> Result<()> {
    let mut style = args.model.style(&args.style)?;
    if style.instruction.is_none() && !style.reasoning && Provenance::of(&args.model.model)?.is_none() {
        style.instruction = Some(String::new());
    }
    style.max_new_tokens.get_or_insert(FREE_REPLY_TOKENS.max(style.min_new_tokens));
    let record =
        Record { images: args.images.into_iter().map(ImageSource::File).collect(), ..Record::default() };
    // Before the model, which may take minutes to download.
    record.images.iter().try_for_each(|image| image.dimensions().map(drop))?;
    let prompt =
        style.prompt(&record, View::Image, &Question { question: args.question, ..Question::default() })?;

    let is_cut =
        print_reply(&args.model, Prompt { seed: args.seed, ..prompt }, &style.decoding(args.temperature))?;
    writeln!(io::stdout())?;
    if is_cut {
        eprintln!("The reply was cut off; raise --max-new-tokens for more.");
    }
    Ok(())
}

/// Prints a local model's reply as it is written, and returns whether the token limit ended it.
fn print_reply(model: &ModelArgs, prompt: Prompt, decoding: &Decoding) -> Result<bool> {
    let mut stdout = io::stdout();
    if let Some(remote) = model.connect()? {
        let reply = remote.respond(&[prompt], decoding)?.remove(0).map_err(|failure| anyhow!(failure))?;
        write!(stdout, "{}", reply.text)?;
        return Ok(reply.truncated);
    }
    let local = model.load()?;
    let prepared = local.prepare(std::slice::from_ref(&prompt))?;
    let (mut text_of, mut has_begun) = (local.model.text_stream(), false);
    let samples = local.model.sample_streaming(
        &[Request { prompt: &prepared[0], seed: prompt.seed }],
        &decoding.into(),
        |_, token| {
            let text = text_of(token)?;
            let text = if has_begun { &text } else { text.trim_start() };
            has_begun |= !text.is_empty();
            write!(stdout, "{text}")?;
            Ok(stdout.flush()?)
        },
    )?;
    Ok(samples[0].truncated)
}
