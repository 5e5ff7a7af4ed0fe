//! Sampling a question's answers in each view, and with no view at all.

use anyhow::Result;

use super::Maker;
use crate::answer::{self, Votes};
use crate::data::{Question, Record, View};
use crate::generate::job;
use crate::respond::{Prompt, Reply};

/// A reply that runs past this is an explanation, and waiting for its end would be most of the work.
/// A limit that the user sets is taken as it is.
const SHORT_ANSWER_TOKENS: usize = 10;
const BEGUN_REPLY: &str = "Answer:";

/// What the model answers to one question.
#[derive(Clone, Default)]
pub(super) struct Poll {
    pub by_view: Vec<(View, Votes)>,
    pub blind: Votes,
}

impl Poll {
    /// Which of `views` gave `answer` most often, the image if both are equal, and how often.
    pub fn best_view(&self, answer: &str, views: &[View]) -> Option<(View, usize)> {
        let among = self.by_view.iter().rev().filter(|(view, _)| views.contains(view));
        among.map(|(view, votes)| (*view, votes.count(answer))).max_by_key(|&(_, count)| count)
    }

    /// How often `answer` came in the view that gave it most.
    pub fn support(&self, answer: &str) -> usize {
        self.best_view(answer, &[View::Image, View::Text]).map_or(0, |(_, count)| count)
    }

    /// How much more often `answer` came in its best view than without any. A model's habits, such
    /// as saying yes, show in both and cancel.
    pub fn grounding(&self, answer: &str) -> isize {
        self.support(answer) as isize - self.blind.count(answer) as isize
    }

    /// As [`Self::grounding`], over all views: higher where they agree.
    pub fn pooled_grounding(&self, answer: &str) -> isize {
        let lead =
            |(_, votes): &(View, Votes)| votes.count(answer) as isize - self.blind.count(answer) as isize;
        self.by_view.iter().map(lead).sum()
    }

    pub fn best_grounded(&self) -> Option<&str> {
        let answers = self.by_view.iter().filter_map(|(_, votes)| votes.answers().next());
        answers.rev().max_by_key(|answer| self.grounding(answer))
    }

    pub fn views_disagree(&self) -> bool {
        let winners: Vec<_> = self.by_view.iter().map(|(_, votes)| votes.winner()).collect();
        winners.windows(2).any(|two| !two[0].zip(two[1]).is_some_and(|(a, b)| answer::same(a, b)))
    }
}

impl Maker<'_> {
    pub(super) fn poll(&self, questions: &[(&Record, &Question)]) -> Result<Vec<Poll>> {
        let nothing = Record::default();
        let mut asks = Vec::new();
        for &(record, question) in questions {
            let seeing = record.views().into_iter().map(|view| self.style.prompt(record, view, question));
            for prompt in seeing.chain([self.style.prompt(&nothing, View::Image, question)]) {
                asks.push((record, question, prompt?));
            }
        }
        let mut answers = self.answers(&asks)?;

        // Some views set a model off explaining. It often knows the answer if its reply is begun.
        let evaded: Vec<usize> = (0..asks.len())
            .filter(|&ask| !self.style.reasoning && 2 * answers[ask].len() < self.options.samples())
            .collect();
        let begin = |&ask: &usize| {
            let (record, question, prompt) = &asks[ask];
            (*record, *question, Prompt { reply_start: BEGUN_REPLY.to_owned(), ..prompt.clone() })
        };
        for (&ask, begun) in evaded.iter().zip(self.answers(&evaded.iter().map(begin).collect::<Vec<_>>())?) {
            answers[ask] = begun;
        }

        let mut votes = answers.iter().map(|answers| answers.iter().map(String::as_str).collect::<Votes>());
        let poll = |&(record, _): &(&Record, &Question)| {
            let by_view = record.views().into_iter().zip(&mut votes).collect();
            Poll { by_view, blind: votes.next().unwrap_or_default() }
        };
        Ok(questions.iter().map(poll).collect())
    }

    /// For each prompt, the answers of those of its samples that end and give one.
    fn answers(&self, asks: &[(&Record, &Question, Prompt)]) -> Result<Vec<Vec<String>>> {
        let (samples, mut decoding) = (self.options.samples(), self.style.decoding(1.0));
        if !self.style.reasoning && self.style.max_new_tokens.is_none() {
            decoding.max_new_tokens = SHORT_ANSWER_TOKENS.max(decoding.min_new_tokens);
        }
        let repeat = |(record, _, prompt): &(&Record, &Question, Prompt)| {
            self.repeated(record, prompt.clone(), samples)
        };
        let replies = job::replies(self.model, &asks.iter().flat_map(repeat).collect::<Vec<_>>(), &decoding)?;
        let read = |((_, question, _), replies): (&(&Record, &Question, Prompt), &[Reply])| {
            // The start of an explanation, such as "Find the numbers in", would pass for an open answer.
            let is_whole = |reply: &&Reply| !reply.truncated || !reply.text.contains(char::is_whitespace);
            replies.iter().filter(is_whole).filter_map(|reply| answer::parse(&reply.text, question)).collect()
        };
        Ok(asks.iter().zip(replies.chunks(samples)).map(read).collect())
    }

    /// Copies of `prompt` whose random numbers depend on what is asked, not on the batch.
    pub(super) fn repeated(
        &self,
        record: &Record,
        prompt: Prompt,
        copies: usize,
    ) -> impl Iterator<Item = Prompt> + use<> {
        let (seed, purpose) = (self.seed, format!("{}\n{}\n{}", record.id, prompt.images.len(), prompt.text));
        (0..copies as u64)
            .map(move |copy| Prompt { seed: crate::seed::derive(seed, &purpose, &[copy]), ..prompt.clone() })
    }
}
