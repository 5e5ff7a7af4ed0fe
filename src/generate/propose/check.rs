//! The checks that need no model. They suit any record, so `review` applies them to edits too.

use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::answer;
use crate::data::{Question, Record};
use crate::generate::pairs::refute;

/// Why a draft is dropped, in the order in which the yield lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    CallFailed,
    Malformed,
    Duplicate,
    Unsure,
    Leaks,
    ContradictsBoxes,
    DoesNotFollow,
    AnswerableBlind,
}

/// A flaw, and a sentence about it for a person.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub flaw: Flaw,
    pub reason: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

/// The first fault of a record with any number of questions, labelled or not. Fails only where its
/// boxes cannot be placed in its image.
pub fn fault(record: &Record) -> Result<Option<Fault>> {
    let found = |flaw| move |reason| Fault { flaw, reason };
    let in_wording =
        (malformed_question(record).or_else(|| malformed_map(record)).map(found(Flaw::Malformed)))
            .or_else(|| repeated(record).map(found(Flaw::Duplicate)))
            .or_else(|| leak(record).map(found(Flaw::Leaks)));
    match in_wording {
        None => Ok(refute::by_boxes(record)?.map(found(Flaw::ContradictsBoxes))),
        fault => Ok(fault),
    }
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Equal for questions that have the same words in any order, as "A or B" and "B or A" do.
pub(super) fn wording(question: &str) -> Vec<String> {
    let mut words = words(question);
    words.sort_unstable();
    words
}

/// Whether a model that replied with just `answer` would be read as giving it.
fn can_answer(answer: &str, question: &Question) -> bool {
    question.choices.iter().any(|choice| choice == answer)
        || answer::parse(answer, question).is_some_and(|read| answer::same(&read, answer))
}

fn malformed_question(record: &Record) -> Option<String> {
    record.questions.iter().zip(1..).find_map(|(question, number)| {
        if words(&question.question).is_empty() {
            return Some(format!("Question {number} is empty."));
        }
        let label = question.answer.first()?;
        let is_answerable = question.answer.iter().any(|label| can_answer(label, question));
        (!is_answerable).then(|| format!("{label:?} is not an answer to question {number}."))
    })
}

fn malformed_map(Record { questions, answer_map: rows, .. }: &Record) -> Option<String> {
    let first = rows.first()?;
    if rows.iter().any(|row| row.len() != questions.len()) {
        return Some(format!("Each row of the answer map needs {} answers.", questions.len()));
    }
    for (column, question) in questions.iter().enumerate() {
        let number = column + 1;
        if let Some(row) = rows.iter().find(|row| !can_answer(&row[column], question)) {
            return Some(format!(
                "{:?} in the answer map is not an answer to question {number}.",
                row[column]
            ));
        }
        if rows.iter().all(|row| answer::same(&row[column], &first[column])) {
            return Some(format!(
                "The answer map has only one answer to question {number}, so it can show no contradiction."
            ));
        }
    }
    let agrees = |(listed, question): (&String, &Question)| {
        question.answer.is_empty() || answer::is_correct(listed, &question.answer)
    };
    if !rows.iter().any(|row| row.iter().zip(questions).all(agrees)) {
        return Some("The answers are not a row of the answer map.".to_owned());
    }
    let settles_the_rest = |column: usize| {
        let is_same_row = |a: &[String], b: &[String]| a.iter().zip(b).all(|(a, b)| answer::same(a, b));
        rows.iter().all(|a| rows.iter().all(|b| !answer::same(&a[column], &b[column]) || is_same_row(a, b)))
    };
    (questions.len() == 2 && !(0..2).any(settles_the_rest))
        .then(|| "In the answer map, neither question's answer settles the other's.".to_owned())
}

fn repeated(Record { questions, .. }: &Record) -> Option<String> {
    let asked: Vec<_> =
        questions.iter().map(|question| (words(&question.question), &question.choices)).collect();
    (1..asked.len()).find_map(|later| {
        let earlier = asked[..later].iter().position(|earlier| *earlier == asked[later])?;
        Some(format!("Question {} repeats question {}.", later + 1, earlier + 1))
    })
}

fn leak(record: &Record) -> Option<String> {
    record.questions.iter().zip(1..).find_map(|(question, number)| {
        let asked = words(&question.question);
        let times = |label: &str| {
            let label = words(label);
            asked.windows(label.len().max(1)).filter(|run| *run == label).count()
        };
        // "Is the red bus red or blue?" offers its answer, and also states it.
        let is_stated = |label: &&String| {
            answer::is_given_away(label, question)
                || (times(label) > 1 && times("or") > 0 && times("yes") == 0)
        };
        let label = question.answer.iter().find(is_stated)?;
        Some(format!("Question {number} gives away its answer, {label:?}."))
    })
}

#[cfg(test)]
mod tests {
    use super::super::labelled;
    use super::*;

    const POSE: (&str, &str) = ("Is the dog sitting or standing?", "sitting");
    const STANDS: (&str, &str) = ("Is the dog standing?", "no");

    fn flaw(questions: [(&str, &str); 2], map: &str) -> Option<Flaw> {
        let record = Record {
            questions: questions.map(|(question, answer)| labelled(question, answer)).into(),
            answer_map: map
                .split_terminator(';')
                .map(|row| row.split(',').map(str::to_owned).collect())
                .collect(),
            ..Record::default()
        };
        fault(&record).unwrap().map(|fault| fault.flaw)
    }

    #[test]
    fn a_sound_pair_passes_with_or_without_a_map() {
        assert_eq!(flaw([POSE, STANDS], "sitting,no;standing,yes"), None);
        assert_eq!(flaw([("What is the man holding?", "a kite"), ("Does he hold a toy?", "yes")], ""), None);
        assert_eq!(
            flaw([("How many cups?", "3"), ("Are there more than 2 cups?", "yes")], "2,no;3,yes;4,yes"),
            None
        );
        assert_eq!(
            flaw([("Is the cat left of the dog?", "yes"), ("Is the dog left of the cat?", "no")], ""),
            None
        );
    }

    #[test]
    fn wording_is_checked() {
        assert_eq!(flaw([POSE, (" ?", "no")], ""), Some(Flaw::Malformed));
        assert_eq!(flaw([POSE, (STANDS.0, "brown")], ""), Some(Flaw::Malformed));
        assert_eq!(flaw([("How many cups?", "yes"), STANDS], ""), Some(Flaw::Malformed));
        assert_eq!(flaw([STANDS, ("is the dog standing", "no")], ""), Some(Flaw::Duplicate));
        assert_eq!(flaw([("What colour is the red bus?", "red"), STANDS], ""), Some(Flaw::Leaks));
        assert_eq!(flaw([("Is the red bus red or blue?", "red"), STANDS], ""), Some(Flaw::Leaks));
    }

    #[test]
    fn a_map_must_hold_the_answers_and_tell_something() {
        for map in [
            "sitting,yes;standing,no",
            "sitting,no;standing,no",
            "sitting,no;standing",
            "sitting,no;standing,maybe",
            "sitting,no;sitting,yes;standing,yes",
        ] {
            assert_eq!(flaw([POSE, STANDS], map), Some(Flaw::Malformed), "{map}");
        }
    }
}
