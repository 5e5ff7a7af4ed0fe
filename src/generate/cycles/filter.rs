//! Dropping the questions that would teach nothing, or something wrong.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::poll::Poll;
use super::{Draft, GIVEN, Maker};
use crate::answer;
use crate::data::Question;

/// The share of one view's replies that must give the candidate.
const CLOSING_SHARE: f64 = 0.75;
const MIN_WORDS: usize = 3;

/// In the order in which they apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    Malformed,
    Leaks,
    Repeats,
    StaysOpen,
    NeedsNoView,
    Outdone,
}

/// What became of the questions.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Yield {
    pub records: usize,
    pub candidates: usize,
    pub dropped: BTreeMap<Flaw, usize>,
    /// Questions that were kept: written by the model, and the records' own.
    pub written: usize,
    pub given: usize,
    /// Records that have a question left.
    pub cycles: usize,
}

impl fmt::Display for Yield {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { records, candidates, written, given, cycles, dropped } = self;
        let questions = written + given + dropped.values().sum::<usize>();
        writeln!(
            f,
            "{records} records gave {candidates} candidate answers and {questions} questions. Dropped:"
        )?;
        let reasons = [
            (Flaw::Malformed, "malformed"),
            (Flaw::Leaks, "leak the answer"),
            (Flaw::Repeats, "repeat another"),
            (Flaw::StaysOpen, "do not close the cycle in any view"),
            (Flaw::NeedsNoView, "need no view"),
            (Flaw::Outdone, "have a better draft"),
        ];
        for (flaw, reason) in reasons {
            writeln!(f, "{:>8}  {reason}", dropped.get(&flaw).unwrap_or(&0))?;
        }
        write!(
            f,
            "Kept {written} written questions and {given} of the records' own, in {cycles} cycle records."
        )
    }
}

fn candidate(question: &Question) -> &str {
    question.candidate.as_deref().unwrap_or_default()
}

fn is_given(question: &Question) -> bool {
    question.extra.contains_key(GIVEN)
}

/// What can be seen without asking the model.
fn flaw_in_wording(question: &Question) -> Option<Flaw> {
    let is_question =
        question.question.ends_with('?') && question.question.split_whitespace().count() >= MIN_WORDS;
    // "Is it high?" cannot have the answer 7.
    let can_close = || {
        answer::parse(candidate(question), question)
            .is_some_and(|read| answer::same(&read, candidate(question)))
    };
    let is_well_formed = is_given(question) || (is_question && can_close());
    if !is_well_formed {
        return Some(Flaw::Malformed);
    }
    answer::is_given_away(candidate(question), question).then_some(Flaw::Leaks)
}

fn flaw_in_answers(poll: &Poll, candidate: &str, samples: usize) -> Option<Flaw> {
    if (poll.support(candidate) as f64) < CLOSING_SHARE * samples as f64 {
        return Some(Flaw::StaysOpen);
    }
    (2 * poll.blind.count(candidate) > samples).then_some(Flaw::NeedsNoView)
}

impl Maker<'_> {
    pub(super) fn filter<'a>(
        &self,
        mut drafts: Vec<Draft<'a>>,
        counts: &mut Yield,
    ) -> Result<Vec<Draft<'a>>> {
        let mut keep =
            |flaw: Option<Flaw>| flaw.map(|flaw| *counts.dropped.entry(flaw).or_default() += 1).is_none();
        if self.options.no_filter {
            // Even the paper's form cannot ask an empty question.
            drafts.retain(|draft| keep(draft.question.question.is_empty().then_some(Flaw::Malformed)));
        } else {
            let mut seen = HashSet::new();
            drafts.retain(|Draft { record: (index, _), question, .. }| {
                let mut is_repeat =
                    || !seen.insert((*index, question.question.to_lowercase(), question.choices.clone()));
                keep(flaw_in_wording(question).or_else(|| is_repeat().then_some(Flaw::Repeats)))
            });

            let unasked: Vec<_> = drafts
                .iter()
                .filter(|draft| draft.poll.is_none())
                .map(|draft| (draft.record.1, &draft.question))
                .collect();
            let polls = self.poll(&unasked)?;
            for (draft, poll) in drafts.iter_mut().filter(|draft| draft.poll.is_none()).zip(polls) {
                draft.poll = Some(poll);
            }
            let samples = self.options.samples();
            drafts.retain(|draft| {
                keep(
                    draft
                        .poll
                        .as_ref()
                        .and_then(|poll| flaw_in_answers(poll, candidate(&draft.question), samples)),
                )
            });

            let grounding =
                |draft: &Draft| draft.poll.as_ref().map(|poll| poll.grounding(candidate(&draft.question)));
            drafts.sort_by_key(|draft| (draft.candidate, std::cmp::Reverse(grounding(draft))));
            let mut taken = HashSet::new();
            drafts.retain(|Draft { candidate, question, .. }| {
                keep(
                    (!taken.insert((*candidate, question.source_view, is_given(question))))
                        .then_some(Flaw::Outdone),
                )
            });
        }
        let given = drafts.iter().filter(|draft| is_given(&draft.question)).count();
        (counts.given, counts.written) = (counts.given + given, counts.written + drafts.len() - given);
        Ok(drafts)
    }
}

#[cfg(test)]
mod tests {
    use super::super::cycle_question;
    use super::*;
    use crate::data::View;

    #[test]
    fn wording_that_cannot_or_need_not_be_answered_is_dropped() {
        let flaw = |text, candidate| flaw_in_wording(&cycle_question(text, &[], candidate, View::Image));
        assert_eq!(flaw("What is the value of Spain?", "42"), None);
        assert_eq!(flaw("Which is higher, Spain or Peru?", "spain"), None);
        assert_eq!(flaw("Is there no legend?", "no"), None);
        assert_eq!(flaw("What is the value of 2042?", "42"), None);
        assert_eq!(flaw("What is the value of Spain?", "spain"), Some(Flaw::Leaks));
        assert_eq!(flaw("How many of the three bars are red?", "3"), Some(Flaw::Leaks));
        assert_eq!(flaw("What a fine chart.", "42"), Some(Flaw::Malformed));
        assert_eq!(flaw("Is Spain the highest?", "42"), Some(Flaw::Malformed));
    }

    #[test]
    fn a_cycle_must_close_in_some_view_and_not_without_one() {
        let flaw = |image: &str, text: &str, blind: &str| {
            let by_view =
                vec![(View::Image, image.split(' ').collect()), (View::Text, text.split(' ').collect())];
            flaw_in_answers(&Poll { by_view, blind: blind.split(' ').collect() }, "7", 4)
        };
        assert_eq!(flaw("1 2 3 4", "7 7 7 1", "7 7 1 2"), None);
        assert_eq!(flaw("7 7 3 4", "7 7 1 1", "1 1 1 1"), Some(Flaw::StaysOpen));
        assert_eq!(flaw("7 7 7 7", "7 7 7 7", "7 7 7 1"), Some(Flaw::NeedsNoView));
    }
}
