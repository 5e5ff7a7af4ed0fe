//! The checks that ask the model, without the image.

use anyhow::Result;
use minijinja::context;

use super::check::Flaw;
use super::frame::any_of;
use super::{ANSWER_TOKENS, Draft, Proposer};
use crate::data::{Question, Record, View};
use crate::prompt::PromptStyle;
use crate::respond::{Prompt, Shape};
use crate::{answer, seed};

/// Of each question. A model that only guesses passes all four once in 16 times.
pub(super) const BLIND_SAMPLES: usize = 2;

/// A text-only prompt, and the reply that would be right.
struct Probe<'a> {
    prompt: Prompt,
    question: &'a Question,
    right: &'a str,
}

/// Holds a local model to one of `answers`; `None` where the answer is open.
pub(super) fn one_of(answers: &[impl AsRef<str>]) -> Option<Shape> {
    (!answers.is_empty()).then(|| Shape::text(format!(r"(?i:{})\.?", any_of(answers))))
}

fn column(pair: &Record, index: usize) -> Vec<&str> {
    pair.answer_map.iter().map(|row| row[index].as_str()).collect()
}

impl Proposer<'_> {
    /// Told the first answer, the model must give the second. It must also give another second answer
    /// for another first one, or a model that always says yes would pass half of all pairs.
    fn deductions<'a>(&self, pair: &'a Record) -> Result<Vec<Probe<'a>>> {
        let [first, second] = [&pair.questions[0], &pair.questions[1]];
        let labels = (&first.answer[0], &second.answer[0]);
        let otherwise = pair.answer_map.iter().find(|row| !answer::same(&row[1], labels.1));
        let probe = |(given, right): (&String, &'a String)| {
            let values = context! {
                first => first.question.as_str(), answer => given.as_str(), question => second.question.as_str()
            };
            let mut allowed = column(pair, 1);
            allowed.extend(otherwise.map(|_| "unknown"));
            let text = self.templates.render("follows.jinja", values)?;
            Ok(Probe {
                prompt: Prompt { text, shape: one_of(&allowed), ..Prompt::default() },
                question: second,
                right,
            })
        };
        [labels].into_iter().chain(otherwise.map(|row| (&row[0], &row[1]))).map(probe).collect()
    }

    /// Each question as an evaluation would put it, but with no image.
    fn guesses<'a>(&self, pair: &'a Record) -> Result<Vec<Probe<'a>>> {
        let mut probes = Vec::new();
        for (index, question) in pair.questions.iter().enumerate() {
            let prompt = PromptStyle::default().prompt(&Record::default(), View::Image, question)?;
            probes.extend((0..BLIND_SAMPLES).map(|sample| {
                let seed = seed::derive(self.seed, &pair.id, &[index as u64, sample as u64]);
                let prompt = Prompt { shape: one_of(&column(pair, index)), seed, ..prompt.clone() };
                Probe { prompt, question, right: &question.answer[0] }
            }));
        }
        Ok(probes)
    }

    /// For each list, whether all of its replies are right; `None` where a call failed.
    fn passes(&self, lists: Vec<Vec<Probe>>, temperature: f32) -> Result<Vec<Option<bool>>> {
        let prompts: Vec<_> = lists.iter().flatten().map(|probe| probe.prompt.clone()).collect();
        let mut replies = self.ask(&prompts, temperature, ANSWER_TOKENS)?.into_iter();
        let is_right = |(probe, reply): (&Probe, Option<String>)| {
            Some(
                answer::parse(&reply?, probe.question)
                    .is_some_and(|answer| answer::same(&answer, probe.right)),
            )
        };
        let all_right = |list: &Vec<Probe>| {
            let marks: Vec<_> = list.iter().zip(&mut replies).map(is_right).collect();
            marks.into_iter().try_fold(true, |all, mark| Some(mark? && all))
        };
        Ok(lists.iter().map(all_right).collect())
    }

    /// How many of these sound pairs the model can see to be so.
    pub(super) fn count_deduced(&self, pairs: &[Record]) -> Result<usize> {
        let probes = pairs.iter().map(|pair| self.deductions(pair)).collect::<Result<_>>()?;
        Ok(self.passes(probes, 0.0)?.into_iter().filter(|passes| *passes == Some(true)).count())
    }

    pub(super) fn drop_unless_it_follows(&self, drafts: &mut [Draft]) -> Result<()> {
        let probes = sound(drafts).map(|pair| self.deductions(pair)).collect::<Result<_>>()?;
        let passes = self.passes(probes, 0.0)?;
        mark(drafts, passes, |follows| (!follows).then_some(Flaw::DoesNotFollow));
        Ok(())
    }

    pub(super) fn drop_if_answerable_blind(&self, drafts: &mut [Draft]) -> Result<()> {
        let probes = sound(drafts).map(|pair| self.guesses(pair)).collect::<Result<_>>()?;
        let passes = self.passes(probes, 1.0)?;
        mark(drafts, passes, |is_guessed| is_guessed.then_some(Flaw::AnswerableBlind));
        Ok(())
    }
}

fn sound<'a>(drafts: &'a [Draft]) -> impl Iterator<Item = &'a Record> {
    drafts.iter().flat_map(|draft| &draft.pair)
}

/// `passes` has an entry for each draft that is still sound.
fn mark(drafts: &mut [Draft], passes: Vec<Option<bool>>, flaw: impl Fn(bool) -> Option<Flaw>) {
    for (draft, passes) in drafts.iter_mut().filter(|draft| draft.pair.is_ok()).zip(passes) {
        if let Some(flaw) = passes.map_or(Some(Flaw::CallFailed), &flaw) {
            draft.pair = Err(flaw);
        }
    }
}
