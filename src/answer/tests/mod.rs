mod judge;
mod matching;
mod official;
mod parsing;
mod properties;

use crate::data::Question;

fn question(text: &str, choices: &[&str]) -> Question {
    Question {
        question: text.to_owned(),
        choices: choices.iter().map(|&choice| choice.to_owned()).collect(),
        ..Question::default()
    }
}
