//! The answers that cycles start from.

use anyhow::Result;
use rand::seq::IndexedRandom;

use super::poll::Poll;
use super::{Candidate, Maker};
use crate::data::{Question, Record};
use crate::generate::job;
use crate::respond::Decoding;
use crate::{answer, prompt, seed};

const NAMING: Decoding = Decoding { temperature: 1.0, min_new_tokens: 0, max_new_tokens: 12 };
const MAX_WORDS: usize = 4;

impl Maker<'_> {
    pub(super) fn candidates<'a>(&self, records: &'a [Record]) -> Result<Vec<Candidate<'a>>> {
        let mut candidates = self.answers_to_questions(records)?;
        candidates.extend(self.read_off_views(records)?);
        Ok(candidates)
    }

    fn answers_to_questions<'a>(&self, records: &'a [Record]) -> Result<Vec<Candidate<'a>>> {
        let places = records
            .iter()
            .enumerate()
            .flat_map(|(index, record)| record.questions.iter().map(move |question| (index, question)));
        let polls = self
            .poll(&places.clone().map(|(index, question)| (&records[index], question)).collect::<Vec<_>>())?;
        let candidate = |((record, question), poll): ((usize, &'a Question), Poll)| {
            let answer = if self.options.gold_candidates {
                question.answer.first()?.clone()
            } else if self.options.no_filter {
                let ballots = poll
                    .by_view
                    .iter()
                    .flat_map(|(_, votes)| votes.answers().map(|answer| (answer, votes.count(answer))));
                let rng =
                    &mut seed::rng(self.seed, &format!("{}\n{}", records[record].id, question.question), &[]);
                ballots.collect::<Vec<_>>().choose_weighted(rng, |&(_, count)| count).ok()?.0.to_owned()
            } else {
                poll.best_grounded()?.to_owned()
            };
            Some(Candidate { record, answer, given: Some((question, poll)) })
        };
        Ok(places.zip(polls).filter_map(candidate).collect())
    }

    /// For records without a question: a name and a number that the model finds in each view.
    fn read_off_views<'a>(&self, records: &[Record]) -> Result<Vec<Candidate<'a>>> {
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
                candidates.push(Candidate { record, answer, given: None });
            }
        }
        Ok(candidates)
    }
}
