//! Text views for records that have only an image, written by a model.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::job::{self, Job};
use crate::data::{Dataset, ImageSource, Record, TextView};
use crate::prompt;
use crate::respond::{Decoding, Prompt, Responder};

const DEFAULT_TOKENS: usize = 160;

#[derive(Clone, Debug, clap::Args, Serialize)]
pub struct DescribeOptions {
    /// What the model is asked about each image [default: a detailed description with all text and numbers]
    #[arg(long, value_name = "TEXT")]
    pub prompt: Option<String>,
    /// Longest description, in tokens
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TOKENS, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    pub max_new_tokens: usize,
    /// Also describe records that have a text view, and replace it
    #[arg(long)]
    pub replace: bool,
}

impl Default for DescribeOptions {
    fn default() -> Self {
        Self { prompt: None, max_new_tokens: DEFAULT_TOKENS, replace: false }
    }
}

/// In records.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Described {
    pub described: usize,
    /// Of those, how many the token limit ended.
    pub cut_off: usize,
    /// Left without a text view, as the model wrote nothing.
    pub empty: usize,
    pub unchanged: usize,
}

impl fmt::Display for Described {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { described, cut_off, empty, unchanged } = self;
        write!(
            f,
            "Described {described} records, {cut_off} of them up to the token limit; left {unchanged} as they were."
        )?;
        if *empty > 0 {
            write!(f, " {empty} got no description, as the model wrote nothing.")?;
        }
        Ok(())
    }
}

impl DescribeOptions {
    pub fn applies_to(&self, record: &Record) -> bool {
        !record.images.is_empty() && (self.replace || record.text.is_none())
    }

    fn decoding(&self) -> Decoding {
        Decoding { temperature: 0.0, min_new_tokens: 0, max_new_tokens: self.max_new_tokens }
    }

    /// For [`Dataset::checked`].
    pub fn check(&self, record: &Record, model: &dyn Responder) -> Result<()> {
        if self.applies_to(record) {
            model.measure(&prompt::describe(record, self.prompt.as_deref())?, &self.decoding())?;
        }
        Ok(())
    }
}

/// Writes every record of `data` to `out`, with a text view where it lacked one.
pub fn describe(
    data: &Dataset,
    model: &dyn Responder,
    options: &DescribeOptions,
    out: &Path,
    overwrite: bool,
) -> Result<Described> {
    ensure!(!data.is_empty(), "there are no records to describe");
    let author = model.identity();
    let settings = serde_json::json!({ "model": author, "options": options });
    Job { label: "Describing", out, overwrite, settings, batch: model.batch_size() }.run(
        data,
        |mut records, counts: &mut Described| {
            // Records that share their images share one call.
            let (mut places, mut prompts) = (HashMap::<Vec<ImageSource>, usize>::new(), Vec::<Prompt>::new());
            for record in records.iter().filter(|record| options.applies_to(record)) {
                if *places.entry(record.images.clone()).or_insert(prompts.len()) == prompts.len() {
                    prompts.push(prompt::describe(record, options.prompt.as_deref())?);
                }
            }
            let replies = job::replies(model, &prompts, &options.decoding())?;
            for record in &mut records {
                match places
                    .get(&record.images)
                    .filter(|_| options.applies_to(record))
                    .map(|&place| &replies[place])
                {
                    None => counts.unchanged += 1,
                    Some(reply) if reply.text.trim().is_empty() => counts.empty += 1,
                    Some(reply) => {
                        counts.described += 1;
                        counts.cut_off += usize::from(reply.truncated);
                        record.text = Some(TextView::Inline(tidy(&reply.text, reply.truncated)));
                        record.source.get_or_insert_default().text = Some(author.name.clone());
                    }
                }
            }
            Ok(records)
        },
    )
}

/// Drops the last sentence of a reply that was cut off (of a single one, the last word), since half
/// a number is a wrong number, and the loops that small models fall into.
fn tidy(text: &str, is_cut_off: bool) -> String {
    let mut sentences: Vec<&str> =
        text.split_inclusive('\n').flat_map(|line| line.split_inclusive(". ")).collect();
    if is_cut_off && sentences.len() > 1 {
        sentences.pop();
    } else if is_cut_off && let Some((whole_words, _)) = text.rsplit_once(' ') {
        sentences = vec![whole_words];
    }
    sentences.dedup_by(|a, b| a.trim() == b.trim() && a.len() > 20);
    sentences.concat().trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::tidy;

    #[test]
    fn a_cut_off_sentence_and_a_loop_are_dropped() {
        let text = "Spain is 4.5. The chart has no legend. The chart has no legend. Peru is 1";
        assert_eq!(tidy(text, true), "Spain is 4.5. The chart has no legend.");
        assert_eq!(tidy("Spain 45, Peru 1", true), "Spain 45, Peru");
        assert_eq!(tidy("a | 1\na | 1\nPeru is 1", false), "a | 1\na | 1\nPeru is 1");
    }
}
