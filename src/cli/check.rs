//! `samesight data check`

use std::io::{self, Write};
use std::sync::Mutex;

use anyhow::{Result, bail};

use super::optional_model::OptionalModel;
use crate::data::{BadRows, DataOptions, Dataset, Summary, Tally};
use crate::prompt::PromptStyle;
use crate::respond::Responder;

/// How many of the commonest values are shown, and how many characters of each.
const SHOWN_VALUES: usize = 6;
const SHOWN_CHARACTERS: usize = 30;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    model: OptionalModel,
    #[command(flatten)]
    style: PromptStyle,
}

pub fn run(args: Args) -> Result<()> {
    let dataset = Dataset::open_unchecked(&args.data, &[])?;
    let (bad, tokens) = match &args.model.0 {
        Some(model) => audit_prompts(&dataset, &*model.open()?, &model.style(&args.style)?),
        None => (dataset.audit(|_| Ok(())), Vec::new()),
    };
    if args.model.0.is_some() && tokens.is_empty() {
        eprintln!("No tokens were counted: that takes questions, and a local model");
    }
    let mut summary = Summary::default();
    for index in (0..dataset.len()).filter(|index| !bad.contains_key(index)) {
        summary.add(&dataset.get(index)?)?;
    }

    let printed = print(summary, tokens, &bad);
    if !bad.is_empty() && (!args.data.skip_bad || bad.len() == dataset.len()) {
        let first = bad.values().next().map_or("", String::as_str);
        bail!("{} of {} rows cannot be used; the first is {first}", bad.len(), dataset.len());
    }
    Ok(printed?)
}

/// The bad rows, counting those too long for the model, and each prompt's length in tokens.
fn audit_prompts(
    dataset: &Dataset,
    model: &(dyn Responder + Sync),
    style: &PromptStyle,
) -> (BadRows, Vec<usize>) {
    let decoding = style.decoding(0.0);
    let tokens = Mutex::new(Vec::new());
    let bad = dataset.audit(|record| {
        let mut lengths = Vec::new();
        for view in record.views() {
            for question in &record.questions {
                lengths.extend(model.measure(&style.prompt(record, view, question)?, &decoding)?);
            }
        }
        tokens.lock().expect("no holder panics").extend(lengths);
        Ok(())
    });
    (bad, tokens.into_inner().expect("no holder panics"))
}

fn print(summary: Summary, tokens: Vec<usize>, bad: &BadRows) -> io::Result<()> {
    let Summary { records, with_image, questions, pairs, .. } = summary;
    let with_text = summary.text_view_lengths.len();
    let labelled = summary.open_answers.total() + summary.right_letters.total();
    let lines = [
        ("Records", Some(format!("{records}: {with_image} with an image, {with_text} with a text view"))),
        ("Questions", Some(format!("{questions}: {labelled} with an answer"))),
        ("Pairs", Some(pairs.to_string())),
        ("Categories", shares(&summary.categories)),
        ("Open answers", shares(&summary.open_answers)),
        ("Right choices", shares(&summary.right_letters)),
        ("Question length", spread(summary.question_lengths, "characters")),
        ("Text view length", spread(summary.text_view_lengths, "characters")),
        ("Prompt length", spread(tokens, "tokens")),
        ("Bad rows", Some(bad.len().to_string())),
    ];
    let mut out = io::BufWriter::new(io::stdout().lock());
    for (name, value) in lines {
        value.map_or(Ok(()), |value| writeln!(out, "{name:<18}{value}"))?;
    }
    bad.values().try_for_each(|problem| writeln!(out, "  {problem}"))?;
    out.flush()
}

fn shares(tally: &Tally) -> Option<String> {
    let (ranked, total) = (tally.ranked(), tally.total());
    let share = |&(value, count): &(&str, usize)| {
        let value: String = value.chars().take(SHOWN_CHARACTERS).collect();
        format!("{} {:.1}%", value.replace(char::is_control, " "), 100.0 * count as f64 / total as f64)
    };
    let mut parts: Vec<_> = ranked.iter().take(SHOWN_VALUES).map(share).collect();
    if ranked.len() > SHOWN_VALUES {
        parts.push(format!("and {} others", ranked.len() - SHOWN_VALUES));
    }
    (total > 0).then(|| format!("{total}: {}", parts.join(", ")))
}

fn spread(mut lengths: Vec<usize>, unit: &str) -> Option<String> {
    lengths.sort_unstable();
    let (longest, total) = (lengths.last()?, lengths.iter().sum::<usize>());
    Some(format!("median {}, longest {longest}, in all {total} {unit}", lengths[lengths.len() / 2]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Question, Record, TextView};
    use crate::respond::{Decoding, ModelIdentity, Outcome, Prompt};

    /// A token a word, and a context of four.
    struct Words;

    impl Responder for Words {
        fn identity(&self) -> ModelIdentity {
            ModelIdentity::default()
        }

        fn respond(&self, _: &[Prompt], _: &Decoding) -> Result<Vec<Outcome>> {
            bail!("checking must not generate")
        }

        fn batch_size(&self) -> usize {
            1
        }

        fn measure(&self, prompt: &Prompt, _: &Decoding) -> Result<Option<usize>> {
            let words = prompt.text.split_whitespace().count();
            if words > 4 { bail!("too long") } else { Ok(Some(words)) }
        }
    }

    #[test]
    fn prompts_are_counted_and_those_too_long_are_bad_rows() {
        let record = |text: &str| Record {
            id: text.into(),
            text: Some(TextView::Inline(text.into())),
            questions: vec![Question { question: "Why?".into(), ..Question::default() }],
            ..Record::default()
        };
        let dataset = Dataset::from_records(vec![record("a b"), record("a b c d")]);
        let style = PromptStyle { instruction: Some(String::new()), ..PromptStyle::default() };
        let (bad, tokens) = audit_prompts(&dataset, &Words, &style);
        assert_eq!((bad.len(), tokens), (1, vec![3]));
        assert!(bad[&1].ends_with("too long"));
    }
}
