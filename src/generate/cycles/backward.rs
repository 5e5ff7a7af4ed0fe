//! The backward step: from a view and an answer to a question.

use anyhow::Result;

use super::{Candidate, Draft, Maker, Wording, cycle_question};
use crate::data::Record;
use crate::generate::job;
use crate::prompt::{self, PromptStyle};
use crate::respond::{Decoding, Prompt};

const WRITING: Decoding = Decoding { temperature: 0.7, min_new_tokens: 0, max_new_tokens: 20 };
/// A reply that cannot be begun for the model may open with a preamble.
const UNBEGUN_WRITING: Decoding = Decoding { max_new_tokens: 96, ..WRITING };

/// What has to fit after a view: a question that is yet to be written, its instruction and its reply.
pub(super) fn room(style: &PromptStyle) -> Decoding {
    Decoding { max_new_tokens: 2 * WRITING.max_new_tokens + style.decoding(0.0).max_new_tokens, ..WRITING }
}

/// A small model answers a request for a question unless its reply is begun as one.
fn openings(answer: &str) -> &'static [&'static str] {
    match answer.to_lowercase().as_str() {
        "yes" | "no" => &["Is", "Does"],
        other if other.contains(|c: char| c.is_ascii_digit()) => &["What is the", "How many"],
        _ => &["Which", "What"],
    }
}

/// The first question in a reply, or its first line if it asks none.
fn question_in(reply: &str) -> &str {
    let line = reply.lines().find(|line| line.contains('?')).or(reply.lines().next()).unwrap_or_default();
    line.split_inclusive('?')
        .next()
        .unwrap_or_default()
        .trim_start_matches(['"', '*', ' '])
        .trim_start_matches("Question:")
        .trim()
}

impl Maker<'_> {
    /// Writing is the dearest part. A model that only guessed an answer does not find a question for
    /// it either, though a stronger writer may.
    fn is_worth_writing_for(&self, candidate: &Candidate) -> bool {
        let takes_any = self.options.no_filter || self.options.gold_candidates || self.writer.is_some();
        candidate
            .asked
            .as_ref()
            .is_none_or(|asked| asked.wording == Wording::Given && (takes_any || self.closes(candidate)))
    }

    pub(super) fn backward_questions<'a>(
        &self,
        records: &'a [Record],
        candidates: &[Candidate],
    ) -> Result<Vec<Draft<'a>>> {
        let (mut places, mut prompts) = (Vec::new(), Vec::new());
        for (index, candidate) in
            candidates.iter().enumerate().filter(|(_, candidate)| self.is_worth_writing_for(candidate))
        {
            let record = &records[candidate.record];
            for view in record.views().into_iter().filter(|view| self.options.backward_views().contains(view))
            {
                let copies = self.repeated(
                    record,
                    prompt::backward(record, view, &candidate.answer)?,
                    self.options.drafts(),
                );
                for (prompt, opening) in copies.zip(openings(&candidate.answer).iter().cycle()) {
                    places.push((index, view));
                    prompts.push(Prompt { reply_start: (*opening).to_owned(), ..prompt });
                }
            }
        }
        let decoding = if self.writer().continues_replies() { WRITING } else { UNBEGUN_WRITING };
        let replies = job::replies(self.writer(), &prompts, &decoding)?;
        let drafts = places.into_iter().zip(replies).map(|((index, view), reply)| {
            let Candidate { record, answer, .. } = &candidates[index];
            let question = cycle_question(question_in(&reply.text), &[], answer, view);
            Draft {
                candidate: index,
                record: (*record, &records[*record]),
                question,
                wording: Wording::Written,
                poll: None,
            }
        });
        Ok(drafts.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::question_in;

    #[test]
    fn the_question_is_cut_out_of_the_reply() {
        assert_eq!(question_in("Sure:\n\"Question: Which is highest? Spain\"\nWhy?"), "Which is highest?");
        assert_eq!(question_in("What a chart.\nIt has bars."), "What a chart.");
    }
}
