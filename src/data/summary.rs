//! What a data set holds, in counts.

use std::collections::HashMap;

use anyhow::Result;

use super::{Record, Relation};

/// How often each value occurs.
#[derive(Debug, Default)]
pub struct Tally(HashMap<String, usize>);

impl Tally {
    fn add(&mut self, value: String) {
        *self.0.entry(value).or_default() += 1;
    }

    pub fn total(&self) -> usize {
        self.0.values().sum()
    }

    /// The values with their counts, the commonest first.
    pub fn ranked(&self) -> Vec<(&str, usize)> {
        let mut ranked: Vec<_> = self.0.iter().map(|(value, &count)| (value.as_str(), count)).collect();
        ranked.sort_unstable_by_key(|&(value, count)| (std::cmp::Reverse(count), value));
        ranked
    }
}

#[derive(Debug, Default)]
pub struct Summary {
    pub records: usize,
    pub with_image: usize,
    pub questions: usize,
    pub pairs: usize,
    pub categories: Tally,
    /// The first accepted answer of each open question, in lower case.
    pub open_answers: Tally,
    /// The letter of each right choice.
    pub right_letters: Tally,
    /// In characters.
    pub question_lengths: Vec<usize>,
    pub text_view_lengths: Vec<usize>,
}

impl Summary {
    pub fn add(&mut self, record: &Record) -> Result<()> {
        let count = record.questions.len();
        self.records += 1;
        self.with_image += usize::from(!record.images.is_empty());
        self.questions += count;
        if record.relation == Relation::Equivalent {
            self.pairs += count * count.saturating_sub(1) / 2;
        }
        if let Some(category) = &record.category {
            self.categories.add(category.clone());
        }
        self.text_view_lengths.extend(record.text_view()?.map(|text| text.chars().count()));
        for question in &record.questions {
            self.question_lengths.push(question.question.chars().count());
            let Some(answer) = question.answer.first() else { continue };
            match question.choices.iter().zip('A'..).find(|(choice, _)| *choice == answer) {
                Some((_, letter)) => self.right_letters.add(letter.into()),
                None => self.open_answers.add(answer.to_lowercase()),
            }
        }
        Ok(())
    }
}
