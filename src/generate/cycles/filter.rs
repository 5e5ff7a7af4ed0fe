//! Dropping the questions that would teach nothing, or something wrong.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::poll::Poll;
use super::{Candidate, Draft, Maker, Wording};
use crate::answer;
use crate::data::Question;

/// The share of one view's replies that must give the candidate.
const CLOSING_SHARE: f64 = 0.75;
/// The share of the replies without a view that may give it. Where a model guesses between two
/// answers, a view alone often tips it to one; a looser bound keeps many such questions.
const BLIND_SHARE: f64 = 0.125;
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
    /// Questions that were kept: written by the model, the records' own, variants of those, and
    /// either with a candidate that follows from another.
    pub written: usize,
    pub given: usize,
    #[serde(default)]
    pub variants: usize,
    #[serde(default)]
    pub implied: usize,
    /// Records that have a question left.
    pub cycles: usize,
}

impl fmt::Display for Yield {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { records, candidates, written, given, variants, implied, cycles, dropped } = self;
        let questions = written + given + variants + implied + dropped.values().sum::<usize>();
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
            "Kept {written} written questions, {given} of the records' own, {variants} variants of those and {implied} implied by an answer_map, in {cycles} cycle records."
        )
    }
}

fn candidate(question: &Question) -> &str {
    question.candidate.as_deref().unwrap_or_default()
}

/// What can be seen without asking the model.
fn flaw_in_wording(question: &Question, wording: Wording) -> Option<Flaw> {
    let is_question =
        question.question.ends_with('?') && question.question.split_whitespace().count() >= MIN_WORDS;
    // "Is it high?" cannot have the answer 7.
    let can_close = || {
        answer::parse(candidate(question), question)
            .is_some_and(|read| answer::same(&read, candidate(question)))
    };
    let is_well_formed = wording != Wording::Written || (is_question && can_close());
    if !is_well_formed {
        return Some(Flaw::Malformed);
    }
    answer::is_given_away(candidate(question), question).then_some(Flaw::Leaks)
}

fn flaw_in_answers(poll: &Poll, candidate: &str, samples: usize) -> Option<Flaw> {
    if (poll.support(candidate) as f64) < CLOSING_SHARE * samples as f64 {
        return Some(Flaw::StaysOpen);
    }
    (poll.blind.count(candidate) as f64 > BLIND_SHARE * samples as f64).then_some(Flaw::NeedsNoView)
}

impl Maker<'_> {
    /// Whether the question that `candidate` answers leads back to it, and needs a view for that.
    pub(super) fn closes(&self, candidate: &Candidate) -> bool {
        let flaw = |poll| flaw_in_answers(poll, &candidate.answer, self.options.samples());
        candidate.asked.as_ref().is_some_and(|asked| flaw(&asked.poll).is_none())
    }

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
            drafts.retain(|Draft { record: (index, _), question, wording, .. }| {
                let mut is_repeat =
                    || !seen.insert((*index, question.question.to_lowercase(), question.choices.clone()));
                keep(flaw_in_wording(question, *wording).or_else(|| is_repeat().then_some(Flaw::Repeats)))
            });

            let unasked: Vec<_> = drafts
                .iter()
                .filter(|draft| draft.wording == Wording::Written)
                .map(|draft| (draft.record.1, &draft.question))
                .collect();
            let polls = self.poll(&unasked)?;
            for (draft, poll) in
                drafts.iter_mut().filter(|draft| draft.wording == Wording::Written).zip(polls)
            {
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
            drafts.retain(|Draft { candidate, question, wording, .. }| {
                keep(
                    (*wording == Wording::Written && !taken.insert((*candidate, question.source_view)))
                        .then_some(Flaw::Outdone),
                )
            });
        }
        for draft in &drafts {
            *match draft.wording {
                Wording::Given => &mut counts.given,
                Wording::Variant => &mut counts.variants,
                Wording::Implied => &mut counts.implied,
                Wording::Written => &mut counts.written,
            } += 1;
        }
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
        let flaw = |text, candidate| {
            flaw_in_wording(&cycle_question(text, &[], candidate, View::Image), Wording::Written)
        };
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
        assert_eq!(flaw("1 2 3 4", "7 7 7 1", "3 3 1 2"), None);
        assert_eq!(flaw("7 7 3 4", "7 7 1 1", "1 1 1 1"), Some(Flaw::StaysOpen));
        assert_eq!(flaw("7 7 7 7", "7 7 7 7", "7 1 1 1"), Some(Flaw::NeedsNoView));
    }
}
