//! The answers that cycles start from.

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
        let own = records.iter().enumerate().flat_map(|(index, record)| {
            record.questions.iter().map(move |question| (index, question.clone()))
        });
        let mut candidates = self.answers_to(records, own.collect(), Wording::Given)?;
        candidates.extend(self.answers_to(
            records,
            self.variants(records, &candidates)?,
            Wording::Variant,
        )?);
        candidates.extend(self.read_off_views(records)?);
        Ok(candidates)
    }

    /// Only of questions that close: the others are of a kind at which the model guesses.
    fn variants(&self, records: &[Record], candidates: &[Candidate]) -> Result<Vec<(usize, Question)>> {
        let mut all = Vec::new();
        for candidate in candidates.iter().filter(|candidate| self.closes(candidate)) {
            let (record, Some(asked)) = (&records[candidate.record], &candidate.asked) else { continue };
            let rng = &mut self.rng(record, &asked.question);
            let texts = variants(record, &asked.question, self.options.variants(), rng)?;
            all.extend(
                texts
                    .into_iter()
                    .map(|question| (candidate.record, Question { question, ..Question::default() })),
            );
        }
        Ok(all)
    }

    fn rng(&self, record: &Record, question: &Question) -> impl Rng + use<> {
        seed::rng(self.seed, &format!("{}\n{}", record.id, question.question), &[])
    }

    /// A candidate for each of `questions` that gets an answer; each comes with its record's index.
    fn answers_to(
        &self,
        records: &[Record],
        questions: Vec<(usize, Question)>,
        wording: Wording,
    ) -> Result<Vec<Candidate>> {
        let polls = self.poll(
            &questions.iter().map(|(index, question)| (&records[*index], question)).collect::<Vec<_>>(),
        )?;
        let candidate = |((record, question), poll): ((usize, Question), Poll)| {
            let answer = if self.options.gold_candidates {
                question.answer.first()?.clone()
            } else if self.options.no_filter {
                let ballots = poll
                    .by_view
                    .iter()
                    .flat_map(|(_, votes)| votes.answers().map(|answer| (answer, votes.count(answer))));
                let rng = &mut self.rng(&records[record], &question);
                ballots.collect::<Vec<_>>().choose_weighted(rng, |&(_, count)| count).ok()?.0.to_owned()
            } else {
                poll.best_grounded()?.to_owned()
            };
            Some(Candidate { record, answer, asked: Some(Asked { question, wording, poll }) })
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
