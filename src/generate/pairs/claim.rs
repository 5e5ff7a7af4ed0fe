//! A claim about a view, and two questions that both ask whether it holds.
//!
//! Every rule-made pair has this form. "Is A higher than B?" and "Which is lower, A or B?" each
//! settle the claim "A is higher than B", so their labels and their `answer_map` follow from it.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use rand::prelude::*;
use regex::{Captures, Regex};

pub use super::wording::{Family, Phrasing, Unknown};
use super::wording::{Form, Reply};
use crate::data::{Question, Record, Source};

/// The maker's name in a record's `source`.
pub const RULES: &str = "rules";

/// The counts that an `answer_map` lists: all that occur, and those that a model may miscount.
const PLAUSIBLE_COUNTS: RangeInclusive<usize> = 0..=12;

static SLOT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{(\w+)\}").expect("the pattern is valid"));

/// A question's label, and what each possible answer would say about the claim.
#[derive(Clone, Debug)]
pub struct Answers {
    pub right: String,
    /// The answers that go with each outcome. Mostly there are two: the claim holds, or it does not.
    pub by_outcome: Vec<Vec<String>>,
}

#[derive(Clone, Debug)]
pub struct Claim {
    family: Family,
    category: &'static str,
    holds: bool,
    slots: Vec<(&'static str, String)>,
    open: Vec<(Unknown, Answers)>,
}

/// The things that a count is about.
pub struct Counted<'a> {
    pub one: &'a str,
    pub many: &'a str,
    /// Where they are: "the image".
    pub place: &'a str,
}

impl Claim {
    pub fn new(family: Family, holds: bool) -> Self {
        Self { family, category: family.category(), holds, slots: Vec::new(), open: Vec::new() }
    }

    /// The same claim in the words, and the category, of another family.
    pub fn reworded(self, family: Family) -> Self {
        Self { family, category: family.category(), ..self }
    }

    pub fn filed_under(self, category: &'static str) -> Self {
        Self { category, ..self }
    }

    /// Sets what `{slot}` stands for in the wordings.
    pub fn with(mut self, slot: &'static str, text: impl Into<String>) -> Self {
        self.slots.retain(|(name, _)| *name != slot);
        self.slots.push((slot, text.into()));
        self
    }

    /// Makes one of the pair's questions an open one.
    pub fn asking(mut self, unknown: Unknown, answers: Answers) -> Self {
        self.open.push((unknown, answers));
        self
    }

    /// Equal for claims that say the same kind of thing about the same names, in either order.
    pub fn gist(&self) -> (&'static str, BTreeSet<String>) {
        let naming = ["a", "b", "measure", "things", "place"];
        let subjects = self.slots.iter().filter(|(slot, _)| naming.contains(slot));
        (self.category, subjects.map(|(_, text)| text.clone()).collect())
    }

    /// A claim that tells two different counts apart, where there are really `count` things.
    ///
    /// It depends on `rivals` and not on which of them is true. So where both are true equally
    /// often, the number in the question says nothing about the answer.
    pub fn about_count(things: &Counted, count: usize, rivals: [usize; 2], rng: &mut impl Rng) -> Self {
        let (low, high) = (rivals[0].min(rivals[1]), rivals[0].max(rivals[1]));
        // Nobody asks "more than 0 dogs?" or "exactly 0 dogs?".
        let (family, named) = if high > 1 && rng.random_bool(0.6) {
            (Family::MoreThan, rng.random_range(low.max(1)..high))
        } else {
            (Family::Exactly, if low == 0 || rng.random() { high } else { low })
        };
        let fits = |number: usize| if family == Family::MoreThan { number > named } else { number == named };
        let counts =
            |wanted| PLAUSIBLE_COUNTS.filter(|&n| fits(n) == wanted).map(|n| n.to_string()).collect();
        let amount = |number| format!("{number} {}", if number == 1 { things.one } else { things.many });
        let answers = Answers { right: count.to_string(), by_outcome: vec![counts(true), counts(false)] };
        Self::new(family, fits(count))
            .with("things", things.many)
            .with("place", things.place)
            .with("show", "show")
            .with("k", named.to_string())
            .with("k_things", amount(named))
            .with("one_more", amount(named + 1))
            .asking(Unknown::Count, answers)
    }

    /// A record with the two questions in their usual words, and as yet no id or view.
    pub fn pair(&self, rng: &mut impl Rng) -> Record {
        self.pair_in(Phrasing::Usual, rng)
    }

    /// The wording never depends on whether the claim holds.
    pub fn pair_in(&self, phrasing: Phrasing, rng: &mut impl Rng) -> Record {
        let mut asked = Vec::new();
        let mut closed = Vec::new();
        for form in self.family.forms() {
            let wordings = form.wordings(phrasing);
            match &form.reply {
                Reply::Closed(answers) => closed.extend(wordings.iter().map(|text| (form, text, answers))),
                Reply::Open(asks) => {
                    if let Some((_, answers)) = self.open.iter().find(|(unknown, _)| unknown == asks) {
                        let wording = wordings.choose(rng).expect("every open form has a wording");
                        asked.push((form, self.fill(wording, ""), answers.clone()));
                    }
                }
            }
        }
        closed.shuffle(rng);
        for (form, wording, answers) in closed.into_iter().take(2 - asked.len()) {
            let (text, answers) = self.closed_question(wording, answers, rng);
            asked.push((form, text, answers));
        }
        asked.shuffle(rng);

        let outcomes = asked[0].2.by_outcome.iter().zip(&asked[1].2.by_outcome);
        let answer_map = outcomes.flat_map(|(first, second)| combinations(first, second)).collect();
        let labelled = |(form, text, answers): (&Form, String, Answers)| {
            let mut choices = if form.listed { answers.by_outcome.concat() } else { Vec::new() };
            choices.shuffle(rng);
            Question { question: text, choices, answer: vec![answers.right], ..Question::default() }
        };
        Record {
            category: Some(self.category.to_owned()),
            questions: asked.into_iter().map(labelled).collect(),
            answer_map,
            source: Some(Source { questions: Some(RULES.to_owned()), ..Source::default() }),
            ..Record::default()
        }
    }

    fn closed_question(&self, wording: &str, answers: &[String; 2], rng: &mut impl Rng) -> (String, Answers) {
        let [confirming, refuting] = answers.each_ref().map(|answer| self.fill(answer, ""));
        let mut alternatives = [confirming.as_str(), refuting.as_str()];
        alternatives.shuffle(rng);
        let text = self.fill(wording, &alternatives.join(" or "));
        let right = if self.holds { confirming.clone() } else { refuting.clone() };
        (text, Answers { right, by_outcome: vec![vec![confirming], vec![refuting]] })
    }

    /// Fills all slots in one pass, so that braces in a user's label stay text.
    fn fill(&self, wording: &str, either: &str) -> String {
        let text_of = |found: &Captures| match &found[1] {
            "either" => either,
            slot => &self.slots.iter().find(|(name, _)| *name == slot).expect("the claim fills its slots").1,
        };
        SLOT.replace_all(wording, text_of).into_owned()
    }
}

fn combinations<'a>(first: &'a [String], second: &'a [String]) -> impl Iterator<Item = Vec<String>> + 'a {
    first.iter().flat_map(move |one| second.iter().map(move |other| vec![one.clone(), other.clone()]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seed;

    #[test]
    fn braces_in_a_label_stay_text() {
        let claim =
            Claim::new(Family::Higher, true).with("a", "{b}").with("b", "{either}").with("measure", "cost");
        for question in claim.pair(&mut seed::rng(0, "test", &[])).questions {
            assert!(
                question.question.contains("{b}") && question.question.contains("{either}"),
                "{question:?}"
            );
        }
    }

    #[test]
    fn rival_counts_get_the_same_questions_and_other_answers() {
        let dogs = Counted { one: "dog", many: "dogs", place: "the image" };
        for (seed, rivals) in (0..200).zip([[0, 2], [1, 2], [5, 1], [3, 4]].into_iter().cycle()) {
            let [first, second] = rivals.map(|count| {
                let rng = &mut seed::rng(seed, "test", &[]);
                Claim::about_count(&dogs, count, rivals, rng).pair(rng)
            });
            assert_eq!(first.answer_map.len(), PLAUSIBLE_COUNTS.count());
            for (one, other) in first.questions.iter().zip(&second.questions) {
                assert_eq!(one.question, other.question);
                assert_ne!(one.answer, other.answer);
                assert!(!one.question.contains("1 dogs") && !one.question.contains('0'), "{one:?}");
            }
        }
    }
}
