//! The answers that cycles start from.

use std::rc::Rc;

use anyhow::Result;
use rand::prelude::*;

use super::poll::Poll;
use super::variants::variants;
use super::{Asked, Candidate, Maker, Wording};
use crate::data::{Question, Record};
use crate::generate::job;
use crate::respond::Decoding;
use crate::{answer, prompt, seed};

const NAMING: Decoding = Decoding { temperature: 1.0, min_new_tokens: 0, max_new_tokens: 12 };
const MAX_WORDS: usize = 4;

impl Maker<'_> {
    pub(super) fn candidates(&self, records: &[Record]) -> Result<Vec<Candidate>> {
        let mut given = Vec::new();
        for (place, record) in records.iter().enumerate() {
            let among = Rc::new(record.clone());
            given.extend((0..record.questions.len()).map(|index| {
                let (wording, poll) = (Wording::Given, Poll::default());
                (place, Asked { among: Rc::clone(&among), index, wording, leads: false, poll })
            }));
        }
        let mut candidates = self.answers_to(given)?;
        if !self.options.gold_candidates {
            candidates.chunk_by_mut(|a, b| a.record == b.record).for_each(|own| self.mark_surest(own));
        }
        candidates.extend(self.answers_to(self.variants(&candidates)?)?);
        candidates.extend(self.read_off_views(records)?);
        Ok(candidates)
    }

    /// Whether other questions may be derived from this one. A mere guess among alternatives often
    /// closes, and one at an open question seldom does.
    fn is_reliable(&self, candidate: &Candidate) -> bool {
        self.closes(candidate)
            && candidate.asked.as_ref().is_some_and(|asked| answer::is_open(asked.question()))
    }

    fn mark_surest(&self, of_one_record: &mut [Candidate]) {
        let reliable = of_one_record.iter_mut().filter(|candidate| self.is_reliable(candidate));
        let asked = reliable.filter_map(|Candidate { answer, asked, .. }| Some((answer, asked.as_mut()?)));
        if let Some((_, surest)) = asked.max_by_key(|(answer, asked)| asked.poll.pooled_grounding(answer)) {
            surest.leads = true;
        }
    }

    fn variants(&self, candidates: &[Candidate]) -> Result<Vec<(usize, Asked)>> {
        let mut all = Vec::new();
        for candidate in candidates.iter().filter(|candidate| self.is_reliable(candidate)) {
            let Some(asked) = &candidate.asked else { continue };
            for variant in variants(&asked.among, asked.index, self.options.variants(), &mut self.rng(asked))?
            {
                let (among, wording, poll) = (Rc::new(variant), Wording::Variant, Poll::default());
                all.push((candidate.record, Asked { among, wording, poll, ..*asked }));
            }
        }
        Ok(all)
    }

    fn rng(&self, asked: &Asked) -> impl Rng + use<> {
        seed::rng(self.seed, &format!("{}\n{}", asked.among.id, asked.question().question), &[])
    }

    /// Polls `questions`, each with its record's place in the batch; one that gets no answer has no candidate.
    fn answers_to(&self, questions: Vec<(usize, Asked)>) -> Result<Vec<Candidate>> {
        let polls = self.poll(
            &questions.iter().map(|(_, asked)| (&*asked.among, asked.question())).collect::<Vec<_>>(),
        )?;
        let candidate = |((record, asked), poll): ((usize, Asked), Poll)| {
            let answer = if self.options.gold_candidates {
                asked.question().answer.first()?.clone()
            } else if self.options.no_filter {
                let ballots = poll
                    .by_view
                    .iter()
                    .flat_map(|(_, votes)| votes.answers().map(|answer| (answer, votes.count(answer))));
                ballots
                    .collect::<Vec<_>>()
                    .choose_weighted(&mut self.rng(&asked), |&(_, count)| count)
                    .ok()?
                    .0
                    .to_owned()
            } else {
                poll.best_grounded()?.to_owned()
            };
            Some(Candidate { record, answer, asked: Some(Asked { poll, ..asked }) })
        };
        Ok(questions.into_iter().zip(polls).filter_map(candidate).collect())
    }

    /// For records without a question: a name and a number that the model finds in each view.
    fn read_off_views(&self, records: &[Record]) -> Result<Vec<Candidate>> {
        let (mut owners, mut prompts) = (Vec::new(), Vec::new());
        for (index, record) in records.iter().enumerate().filter(|(_, record)| record.questions.is_empty()) {
            for (view, wants_number) in
                record.views().into_iter().flat_map(|view| [(view, false), (view, true)])
            {
                owners.push(index);
                prompts.extend(self.repeated(record, prompt::candidate(record, view, wants_number)?, 1));
            }
        }
        let mut candidates: Vec<Candidate> = Vec::new();
        for (record, reply) in owners.into_iter().zip(job::replies(self.model, &prompts, &NAMING)?) {
            let is_new = |answer: &String| {
                !candidates.iter().any(|old| old.record == record && answer::same(&old.answer, answer))
            };
            let is_short =
                |answer: &String| !reply.truncated && answer.split_whitespace().count() <= MAX_WORDS;
            if let Some(answer) =
                answer::parse(&reply.text, &Question::default()).filter(is_short).filter(is_new)
            {
                candidates.push(Candidate { record, answer, asked: None });
            }
        }
        Ok(candidates)
    }
}
