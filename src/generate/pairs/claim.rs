//! A claim about a view, and two questions that both ask whether it holds.
//!
//! Every rule-made pair has this form. "Is A higher than B?" and "Which is lower, A or B?" each
//! settle the claim "A is higher than B", so their labels and their `answer_map` follow from it.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use rand::prelude::*;
use regex::{Captures, Regex};
use serde::Deserialize;

use crate::data::{Question, Record, Source};

/// The maker's name in a record's `source`.
pub const RULES: &str = "rules";

/// The counts that an `answer_map` lists: all that occur, and those that a model may miscount.
const PLAUSIBLE_COUNTS: RangeInclusive<usize> = 0..=12;

static WORDING: LazyLock<HashMap<Family, Vec<Form>>> =
    LazyLock::new(|| toml::from_str(include_str!("wording.toml")).expect("the wording file is valid"));
static SLOT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{(\w+)\}").expect("the pattern is valid"));

/// What a claim says. Each has its section in `wording.toml`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Higher,
    Extreme,
    HasValue,
    Rises,
    MoreThan,
    Exactly,
    Present,
    LeftOf,
    Above,
    OnTheLeft,
    AtTheTop,
    Larger,
    Wide,
    Tall,
}

impl Family {
    pub fn category(self) -> &'static str {
        match self {
            Self::Higher => "comparison",
            Self::Extreme => "extremes",
            Self::HasValue => "lookup",
            Self::Rises => "trend",
            Self::MoreThan | Self::Exactly => "count",
            Self::Present => "presence",
            Self::LeftOf | Self::Above | Self::OnTheLeft | Self::AtTheTop => "position",
            Self::Larger | Self::Wide | Self::Tall => "size",
        }
    }
}

/// What an open question asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unknown {
    Item,
    Value,
    Count,
}

/// Wordings that share their answers.
#[derive(Deserialize)]
#[serde(untagged)]
enum Form {
    /// `answers` has the answer where the claim holds, then the one where it does not.
    Closed {
        answers: [String; 2],
        wordings: Vec<String>,
    },
    Open {
        asks: Unknown,
        wordings: Vec<String>,
    },
}

/// A question's label, and what each possible answer would say about the claim.
#[derive(Clone, Debug)]
pub struct Answers {
    pub right: String,
    pub confirming: Vec<String>,
    pub refuting: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Claim {
    family: Family,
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
        Self { family, holds, slots: Vec::new(), open: Vec::new() }
    }

    /// Sets what `{slot}` stands for in the wordings.
    pub fn with(mut self, slot: &'static str, text: impl Into<String>) -> Self {
        self.slots.push((slot, text.into()));
        self
    }

    /// Makes one of the pair's questions an open one.
    pub fn asking(mut self, unknown: Unknown, answers: Answers) -> Self {
        self.open.push((unknown, answers));
        self
    }

    /// Equal for claims that say the same kind of thing about the same names, in either order.
    pub fn gist(&self) -> (Family, BTreeSet<String>) {
        let subjects = self.slots.iter().filter(|(slot, _)| ["a", "b", "measure"].contains(slot));
        (self.family, subjects.map(|(_, text)| text.clone()).collect())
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
        let answers = Answers { right: count.to_string(), confirming: counts(true), refuting: counts(false) };
        Self::new(family, fits(count))
            .with("things", things.many)
            .with("place", things.place)
            .with("k", named.to_string())
            .with("k_things", amount(named))
            .with("one_more", amount(named + 1))
            .asking(Unknown::Count, answers)
    }

    /// A record with the two questions, and as yet no id or view.
    ///
    /// The wording never depends on whether the claim holds.
    pub fn pair(&self, rng: &mut impl Rng) -> Record {
        let mut asked = Vec::new();
        let mut closed = Vec::new();
        for form in &WORDING[&self.family] {
            match form {
                Form::Closed { answers, wordings } => {
                    closed.extend(wordings.iter().map(|text| (text, answers)))
                }
                Form::Open { asks, wordings } => {
                    if let Some((_, answers)) = self.open.iter().find(|(unknown, _)| unknown == asks) {
                        let wording = wordings.choose(rng).expect("every form has a wording");
                        asked.push((self.fill(wording, ""), answers.clone()));
                    }
                }
            }
        }
        closed.shuffle(rng);
        for (wording, answers) in closed.into_iter().take(2 - asked.len()) {
            asked.push(self.closed_question(wording, answers, rng));
        }
        asked.shuffle(rng);

        let (first, second) = (&asked[0].1, &asked[1].1);
        let answer_map = combinations(&first.confirming, &second.confirming)
            .chain(combinations(&first.refuting, &second.refuting));
        let labelled = |(text, answers): &(String, Answers)| Question {
            question: text.clone(),
            answer: vec![answers.right.clone()],
            ..Question::default()
        };
        Record {
            category: Some(self.family.category().to_owned()),
            questions: asked.iter().map(labelled).collect(),
            answer_map: answer_map.collect(),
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
        (text, Answers { right, confirming: vec![confirming], refuting: vec![refuting] })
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
