//! What a person may decide about a record.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::data::{Question, Record, read_questions};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Accept,
    /// Accept, with this wording.
    Edit(Wording),
    Discard,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pending,
    Accepted,
    Edited,
    Discarded,
}

impl Status {
    pub fn after(decision: Option<&Decision>) -> Self {
        match decision {
            None => Self::Pending,
            Some(Decision::Accept) => Self::Accepted,
            Some(Decision::Edit(_)) => Self::Edited,
            Some(Decision::Discard) => Self::Discarded,
        }
    }
}

/// How many records have each status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    pub pending: usize,
    pub accepted: usize,
    pub edited: usize,
    pub discarded: usize,
}

impl Counts {
    pub(super) fn add(&mut self, status: Status) {
        *match status {
            Status::Pending => &mut self.pending,
            Status::Accepted => &mut self.accepted,
            Status::Edited => &mut self.edited,
            Status::Discarded => &mut self.discarded,
        } += 1;
    }

    /// The records that an export holds.
    pub fn kept(&self) -> usize {
        self.accepted + self.edited
    }

    pub fn total(&self) -> usize {
        self.pending + self.kept() + self.discarded
    }
}

/// The part of a record that can be edited.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wording {
    pub category: Option<String>,
    pub questions: Vec<QuestionWording>,
    pub answer_map: Vec<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuestionWording {
    pub question: String,
    pub choices: Vec<String>,
    pub answer: Vec<String>,
}

impl Wording {
    pub fn of(record: &Record) -> Self {
        let wording = |question: &Question| QuestionWording {
            question: question.question.clone(),
            choices: question.choices.clone(),
            answer: question.answer.clone(),
        };
        Self {
            category: record.category.clone(),
            questions: record.questions.iter().map(wording).collect(),
            answer_map: record.answer_map.clone(),
        }
    }

    /// `record` in this wording, which is read by the rules of a data file.
    pub fn apply(&self, mut record: Record) -> Result<Record> {
        let (questions, answer_map) = read_questions(serde_json::to_value(self)?)?;
        ensure!(questions.len() == record.questions.len(), "an edit cannot add or remove a question");
        for (number, (old, new)) in (1..).zip(record.questions.iter_mut().zip(questions)) {
            ensure!(old.answer.is_empty() || !new.answer.is_empty(), "question {number} needs an answer");
            (old.question, old.choices, old.answer) = (new.question, new.choices, new.answer);
        }
        let category = self.category.as_deref().map(str::trim).filter(|name| !name.is_empty());
        Ok(Record { answer_map, category: category.map(Into::into), ..record })
    }
}
