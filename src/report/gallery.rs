//! The cards that show cases on a page.

use serde::Serialize;

use super::thumbnails::Thumbnails;
use super::wording::{self, abridge, shorten};
use crate::data::View;
use crate::eval::{Case, Change, Prediction, Sample};

pub(super) const TEXT_CHARS: usize = 2000;
const NAME_CHARS: usize = 120;

#[derive(Default, Serialize)]
pub(super) struct Gallery {
    /// What the filter offers, and how many cases each has, shown or not.
    groups: Vec<(String, usize)>,
    cards: Vec<Card>,
}

#[derive(Serialize)]
struct Card {
    group: String,
    id: String,
    category: String,
    /// One per run.
    verdicts: Vec<Badge>,
    images: Vec<usize>,
    text_excerpt: Option<String>,
    questions: Vec<Asked>,
}

#[derive(Serialize)]
struct Badge {
    text: &'static str,
    good: bool,
}

#[derive(Serialize)]
struct Asked {
    view: View,
    question: String,
    choices: Vec<String>,
    gold: String,
    /// One per run.
    replies: Vec<Reading>,
}

#[derive(Serialize)]
struct Reading {
    response: String,
    answer: Option<String>,
    correct: Option<bool>,
    truncated: bool,
    judged: bool,
}

impl Gallery {
    pub fn add_cases(&mut self, group: &str, cases: &Sample<Case>, thumbnails: &mut Thumbnails) {
        self.add_group(group, cases.total());
        self.cards.extend(cases.iter().map(|case| card(group, &[case], thumbnails)));
    }

    pub fn add_changes(&mut self, group: &str, changes: &Sample<Change>, thumbnails: &mut Thumbnails) {
        self.add_group(group, changes.total());
        self.cards
            .extend(changes.iter().map(|change| card(group, &[&change.before, &change.after], thumbnails)));
    }

    fn add_group(&mut self, group: &str, total: usize) {
        match self.groups.iter_mut().find(|(name, _)| name == group) {
            Some((_, count)) => *count += total,
            None => self.groups.push((group.to_owned(), total)),
        }
    }
}

/// One case as each of some runs answered it.
fn card(group: &str, runs: &[&Case], thumbnails: &mut Thumbnails) -> Card {
    let case = runs[0];
    let shows_image = case.replies.iter().any(|reply| reply.view == View::Image);
    let asked = |(index, reply): (usize, &Prediction)| Asked {
        view: reply.view,
        question: abridge(&reply.question, TEXT_CHARS),
        choices: reply.choices.iter().take(26).map(|choice| shorten(choice, NAME_CHARS)).collect(),
        gold: shorten(&reply.gold.join(" | "), NAME_CHARS),
        replies: runs.iter().map(|run| reading(&run.replies[index])).collect(),
    };
    let badge =
        |run: &&Case| Badge { text: wording::verdict(run.verdict, run.kind), good: run.verdict.is_good() };
    Card {
        group: group.to_owned(),
        id: abridge(&case.replies[0].id, NAME_CHARS),
        category: abridge(case.replies[0].category.as_deref().unwrap_or_default(), NAME_CHARS),
        verdicts: runs.iter().map(badge).collect(),
        images: if shows_image { thumbnails.add(&case.images) } else { Vec::new() },
        text_excerpt: case.text_excerpt.as_deref().map(|text| shorten(text, TEXT_CHARS)),
        questions: case.replies.iter().enumerate().map(asked).collect(),
    }
}

fn reading(reply: &Prediction) -> Reading {
    Reading {
        response: abridge(reply.response.as_deref().unwrap_or_default(), TEXT_CHARS),
        answer: reply.answer.as_deref().map(|answer| shorten(answer, NAME_CHARS)),
        correct: reply.correct,
        truncated: reply.truncated,
        judged: reply.judged,
    }
}
