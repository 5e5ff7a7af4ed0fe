//! Carrying a candidate over to a record's other questions, along its `answer_map`.
//!
//! A model that reads a value surely may still guess at "Is it 7?". Its answer to the first
//! question settles the second, with no label.

use std::collections::HashSet;

use super::{Candidate, Draft, Maker, Wording, cycle_question};
use crate::answer::{self, Votes};
use crate::data::Record;

/// The one answer to question `to` that goes with `answer` to question `from`.
fn implied(answer_map: &[Vec<String>], (from, answer): (usize, &str), to: usize) -> Option<String> {
    let rows = answer_map.iter().filter(|row| answer::same(&row[from], answer));
    let fitting: Votes = rows.map(|row| row[to].as_str()).collect();
    let mut answers = fitting.answers();
    answers.next().filter(|_| answers.next().is_none()).map(str::to_owned)
}

impl Maker<'_> {
    /// Most variants of "Is it 7?" have the answer no, which a model could learn without looking.
    /// So a question and its variants get each answer once.
    pub(super) fn implied_questions<'a>(
        &self,
        records: &'a [Record],
        candidates: &[Candidate],
    ) -> Vec<Draft<'a>> {
        let (mut drafts, mut seen) = (Vec::new(), HashSet::new());
        for (index, candidate) in
            candidates.iter().enumerate().filter(|(_, candidate)| self.closes(candidate))
        {
            let Some(asked) = candidate.asked.as_ref().filter(|asked| asked.leads) else { continue };
            let Some(view) = self.source_view(candidate) else { continue };
            let others = asked.among.questions.iter().enumerate().filter(|&(other, _)| other != asked.index);
            for (other, question) in others {
                let answer = implied(&asked.among.answer_map, (asked.index, &candidate.answer), other);
                let is_new = |answer: &String| seen.insert((candidate.record, other, answer.clone()));
                drafts.extend(answer.filter(is_new).map(|answer| Draft {
                    candidate: index,
                    record: (candidate.record, &records[candidate.record]),
                    question: cycle_question(&question.question, &question.choices, &answer, view),
                    wording: Wording::Implied,
                    poll: None,
                }));
            }
        }
        drafts
    }
}

#[cfg(test)]
mod tests {
    use super::implied;

    #[test]
    fn only_a_listed_answer_with_one_counterpart_carries_over() {
        let map = [["$2", "yes"], ["$3", "no"], ["$5", "no"]].map(|row| row.map(String::from).to_vec());
        assert_eq!(implied(&map, (0, "$3.00"), 1).as_deref(), Some("no"));
        assert_eq!(implied(&map, (1, "yes"), 0).as_deref(), Some("$2"));
        assert_eq!(implied(&map, (1, "no"), 0), None);
        assert_eq!(implied(&map, (0, "$9"), 1), None);
    }
}
