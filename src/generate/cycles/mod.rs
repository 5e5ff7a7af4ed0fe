//! R-C2's cycles: a candidate answer that the model sampled itself, and questions that lead back
//! to it.

mod backward;
mod candidates;
mod filter;
mod implied;
mod options;
mod poll;
mod variants;

use std::collections::HashSet;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, ensure};

pub use self::filter::{Flaw, Yield};
pub use self::options::CycleOptions;
use self::poll::Poll;
use super::job::Job;
use crate::data::{Dataset, Question, Record, Relation, View};
use crate::prompt::{self, PromptStyle};
use crate::respond::Responder;

/// The field that marks a record on which the two views gave different answers.
pub const VIEWS_DISAGREE: &str = "views_disagree";
/// Each record takes some dozens of replies.
const RECORDS_PER_BATCH: usize = 12;

pub fn views_disagree(record: &Record) -> bool {
    record.extra.get(VIEWS_DISAGREE).is_some_and(|flag| flag == true)
}

/// Where a question comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Wording {
    /// The source record has it.
    Given,
    /// A given question, about another row.
    Variant,
    /// Either of those, with a candidate that follows from another question's.
    Implied,
    Written,
}

impl Wording {
    /// The field that marks such a question in the output.
    fn field(self) -> Option<&'static str> {
        match self {
            Self::Given => Some("given"),
            Self::Variant => Some("variant"),
            Self::Implied => Some("implied"),
            Self::Written => None,
        }
    }
}

/// A question that was there before its candidate, and what the model says to it.
struct Asked {
    /// The source record or a variant of it, and which of its questions.
    among: Rc<Record>,
    index: usize,
    wording: Wording,
    /// Whether it is the surest of its record's own open questions, or a variant of that.
    leads: bool,
    poll: Poll,
}

impl Asked {
    fn question(&self) -> &Question {
        &self.among.questions[self.index]
    }
}

/// An answer that questions are to lead back to.
struct Candidate {
    /// Which record of the batch it is about.
    record: usize,
    answer: String,
    /// `None` where it was read off a view.
    asked: Option<Asked>,
}

/// A question that is meant to have a candidate as its answer.
struct Draft<'a> {
    /// Which of the batch's candidates.
    candidate: usize,
    record: (usize, &'a Record),
    question: Question,
    wording: Wording,
    poll: Option<Poll>,
}

impl Draft<'_> {
    fn marked_question(&self) -> Question {
        let extra = self.wording.field().map(|field| (field.to_owned(), true.into())).into_iter().collect();
        Question { extra, ..self.question.clone() }
    }
}

pub struct Maker<'a> {
    /// Samples the candidates and answers the questions.
    pub model: &'a (dyn Responder + Sync),
    /// Writes the backward questions, where that is not `model`.
    pub writer: Option<&'a (dyn Responder + Sync)>,
    pub options: &'a CycleOptions,
    pub style: &'a PromptStyle,
    pub seed: u64,
}

impl Maker<'_> {
    /// For [`Dataset::checked`].
    pub fn check(&self, record: &Record) -> Result<()> {
        ensure!(record.relation != Relation::Cycle, "it is a cycle already");
        let has_labels =
            !record.questions.is_empty() && record.questions.iter().all(|asked| !asked.answer.is_empty());
        ensure!(
            has_labels || !self.options.gold_candidates,
            "it has no label, which --gold-candidates needs"
        );
        for view in record.views() {
            let own = record.questions.iter().map(|question| self.style.prompt(record, view, question));
            for prompt in own.chain([prompt::backward(record, view, "")]) {
                self.model.measure(&prompt?, &backward::room(self.style))?;
            }
        }
        Ok(())
    }

    /// Writes a `cycle` record to `out` for each record of `data` that yields a question.
    pub fn make(&self, data: &Dataset, out: &Path, overwrite: bool) -> Result<Yield> {
        let settings = serde_json::json!({
            "model": self.model.identity(),
            "writer": self.writer().identity(),
            "options": self.options,
            "prompt": self.style,
            "seed": self.seed,
        });
        let job = Job { label: "Making cycles", out, overwrite, settings, batch: RECORDS_PER_BATCH };
        job.run(data, |records, counts: &mut Yield| {
            let hide =
                |record: Record| if self.options.gold_candidates { record } else { record.without_labels() };
            self.cycles(&records.into_iter().map(hide).collect::<Vec<_>>(), counts)
        })
    }

    fn writer(&self) -> &dyn Responder {
        self.writer.unwrap_or(self.model) as _
    }

    fn cycles(&self, records: &[Record], counts: &mut Yield) -> Result<Vec<Record>> {
        let candidates = self.candidates(records)?;
        let mut drafts =
            if self.options.no_filter { Vec::new() } else { self.given_questions(records, &candidates) };
        drafts.extend(self.backward_questions(records, &candidates)?);
        (counts.records, counts.candidates) =
            (counts.records + records.len(), counts.candidates + candidates.len());
        let kept = self.filter(drafts, counts)?;

        let mut cycles = Vec::new();
        for (index, source) in records.iter().enumerate() {
            let own: Vec<&Draft> = kept.iter().filter(|draft| draft.record.0 == index).collect();
            if own.is_empty() {
                continue;
            }
            // Without filters nothing else was asked, so the record's own questions have to tell.
            let given = candidates
                .iter()
                .filter(|candidate| candidate.record == index)
                .filter_map(|candidate| candidate.asked.as_ref());
            let mut polls = own
                .iter()
                .filter_map(|draft| draft.poll.as_ref())
                .chain(given.filter(|_| self.options.no_filter).map(|asked| &asked.poll));
            let mut cycle = source.clone().without_labels();
            cycle.extra.insert(VIEWS_DISAGREE.to_owned(), polls.any(Poll::views_disagree).into());
            (cycle.relation, cycle.answer_map) = (Relation::Cycle, Vec::new());
            cycle.questions = own.iter().map(|draft| draft.marked_question()).collect();
            let origin = cycle.source.get_or_insert_default();
            (origin.questions, origin.reviewed) = (Some(self.writer().identity().name), false);
            cycles.push(cycle);
        }
        counts.cycles += cycles.len();
        Ok(cycles)
    }

    /// A record's own question, or a variant of it, also leads to its candidate, from the view that gave that answer.
    /// It goes through the same filters, and is worded as the user's questions are.
    fn given_questions<'a>(&self, records: &'a [Record], candidates: &[Candidate]) -> Vec<Draft<'a>> {
        let draft = |(index, candidate): (usize, &Candidate)| {
            let (asked, view) = (candidate.asked.as_ref()?, self.source_view(candidate)?);
            let Question { question, choices, .. } = asked.question();
            Some(Draft {
                candidate: index,
                record: (candidate.record, &records[candidate.record]),
                question: cycle_question(question, choices, &candidate.answer, view),
                wording: asked.wording,
                poll: Some(asked.poll.clone()),
            })
        };
        let implied = self.implied_questions(records, candidates);
        let key = |draft: &Draft| (draft.record.0, draft.question.question.clone());
        let settled: HashSet<_> = implied.iter().map(key).collect();
        let own =
            candidates.iter().enumerate().filter_map(draft).filter(|draft| !settled.contains(&key(draft)));
        own.chain(implied).collect()
    }

    /// Of the backward views, the one that gave `candidate` most often.
    fn source_view(&self, candidate: &Candidate) -> Option<View> {
        let poll = &candidate.asked.as_ref()?.poll;
        let (view, count) = poll.best_view(&candidate.answer, &self.options.backward_views())?;
        (count > 0).then_some(view)
    }
}

fn cycle_question(text: &str, choices: &[String], candidate: &str, source_view: View) -> Question {
    Question {
        question: text.to_owned(),
        choices: choices.to_vec(),
        candidate: Some(candidate.to_owned()),
        source_view: Some(source_view),
        ..Question::default()
    }
}
