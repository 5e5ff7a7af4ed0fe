//! A frame: a question with slots for a model to fill, and the yes-or-no questions that follow from it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use rand::Rng;
use rand::seq::IndexedRandom;
use regex::{Captures, Regex, RegexBuilder};
use serde::Deserialize;

use super::notes::Things;
use crate::answer;
use crate::generate::pairs::nouns::inflect;
use crate::generate::pairs::refute;

/// Larger counts are guesses.
const MAX_COUNT: usize = 9;
/// An answer map lists the counts up to this.
const MAX_MAPPED_COUNT: usize = 12;

static SLOT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{(\w+)\}").expect("the pattern is valid"));

/// See `categories.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Frame {
    pub question: String,
    pub example: String,
    /// The names of groups in the file, and their members once it is read. Empty suits any thing.
    #[serde(default)]
    pub suits: Vec<String>,
    #[serde(default)]
    pub options: Vec<Vec<String>>,
    #[serde(default)]
    details: Vec<String>,
    #[serde(default)]
    is: Vec<String>,
    #[serde(default)]
    is_not: Vec<String>,
    #[serde(default)]
    more_than: Vec<String>,
    #[serde(default)]
    fewer_than: Vec<String>,
}

/// How the first answer must stand to what the second question names, for a yes.
#[derive(Clone, Copy, PartialEq)]
enum Test {
    Is,
    IsNot,
    MoreThan,
    FewerThan,
}

impl Test {
    /// Both are places in the list of possible answers, which for a count are the numbers.
    fn holds(self, answer: usize, named: usize) -> bool {
        match self {
            Self::Is => answer == named,
            Self::IsNot => answer != named,
            Self::MoreThan => answer > named,
            Self::FewerThan => answer < named,
        }
    }
}

fn slots(wording: &str) -> impl Iterator<Item = &str> {
    SLOT.captures_iter(wording).map(|slot| slot.extract::<1>().1[0])
}

/// A regular expression for any one of `words`.
pub(super) fn any_of(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().map(|word| regex::escape(word.as_ref())).collect::<Vec<_>>().join("|")
}

/// Regular expressions that together match "A or B" for any two different `words`.
fn any_two(words: &[String]) -> impl Iterator<Item = String> {
    let others = |first| any_of(words.iter().filter(move |&other| other != first));
    words.iter().map(move |first| format!("{} or ({})", regex::escape(first), others(first)))
}

/// Every two of `words`, in one order.
fn twos(words: &[String]) -> impl Iterator<Item = [String; 2]> {
    let with_later = |(place, first): (usize, &String)| {
        let first = first.to_lowercase();
        words[place + 1..].iter().map(move |second| [first.clone(), second.to_lowercase()])
    };
    words.iter().enumerate().flat_map(with_later)
}

pub(super) fn yes_or_no(holds: bool) -> &'static str {
    if holds { "yes" } else { "no" }
}

impl Frame {
    fn has(&self, slot: &str) -> bool {
        slots(&self.question).any(|own| own == slot)
    }

    fn wordings(&self) -> impl Iterator<Item = (Test, &str)> {
        let lists = [
            (Test::Is, &self.is),
            (Test::IsNot, &self.is_not),
            (Test::MoreThan, &self.more_than),
            (Test::FewerThan, &self.fewer_than),
        ];
        lists.into_iter().flat_map(|(test, list)| list.iter().map(move |wording| (test, wording.as_str())))
    }

    pub fn check(&self) -> Result<()> {
        let known = ["thing", "other", "things", "options", "detail"];
        if let Some(slot) = slots(&self.question).find(|slot| !known.contains(slot)) {
            bail!("{{{slot}}} is not a slot; the slots are {}", known.join(", "));
        }
        ensure!(self.options.is_empty() != self.has("options"), "{{options}} goes with `options`");
        ensure!(self.options.iter().all(|group| group.len() >= 2), "each list of `options` needs two words");
        ensure!(self.details.is_empty() != self.has("detail"), "{{detail}} goes with `details`");
        ensure!(self.wordings().next().is_some(), "it has no second question; add one under `is`");
        let compares = !self.more_than.is_empty() || !self.fewer_than.is_empty();
        ensure!(!(compares && self.has("options")), "`more_than` and `fewer_than` are for counts");
        for (_, wording) in self.wordings() {
            let is_filled = |slot| slot == "named" || (slot != "options" && self.has(slot));
            ensure!(
                slots(wording).all(is_filled) && slots(wording).any(|slot| slot == "named"),
                "{wording:?} must have {{named}}, and otherwise only the first question's slots"
            );
        }
        self.reader(&Things::default()).map(drop)
    }

    /// Whether the image has the things that the slots need.
    pub fn fits(&self, things: &Things) -> bool {
        let names_things = self.has("thing") || self.has("things");
        (!names_things || !self.subjects(things).is_empty())
            && (!self.has("other") || things.single.len() >= 2)
            && self.positions(things).is_none_or(|questions| !questions.is_empty())
    }

    /// For a frame about positions, each of its questions that may have a clear answer. Most have none,
    /// and a small model that is left to choose among all of them loses most of its drafts.
    pub fn positions(&self, things: &Things) -> Option<Vec<String>> {
        if self.has("detail") || !refute::is_about_position(&self.example) {
            return None;
        }
        let mut questions = Vec::new();
        for thing in self.subjects(things) {
            let others = things.single.iter().map(String::as_str).filter(|&other| other != thing);
            for other in if self.has("other") { others.collect() } else { vec![""] } {
                let words = BTreeMap::from([("thing", thing), ("things", thing), ("other", other)]);
                for options in self.options.iter().flat_map(|list| twos(list)) {
                    let words = words.iter().map(|(&slot, &word)| (slot, word.to_owned())).collect();
                    questions.extend(Filled { frame: self, words, options: Some(options) }.questions());
                }
            }
        }
        questions.retain(|question| !things.unclear.contains(question));
        Some(questions)
    }

    /// The things that the question may be about.
    pub fn subjects<'a>(&self, things: &'a Things) -> Vec<&'a str> {
        let suits = |thing: &&String| {
            self.suits.is_empty() || self.suits.contains(thing) || self.suits.contains(&inflect(thing, 1))
        };
        let subjects: Vec<_> = match (self.has("things"), self.has("thing")) {
            (true, _) => things.plural.iter().filter(suits).collect(),
            (_, true) => things.single.iter().filter(suits).collect(),
            _ => Vec::new(),
        };
        subjects.into_iter().map(String::as_str).collect()
    }

    /// The words before the first slot.
    pub fn start(&self) -> &str {
        self.question[..SLOT.find(&self.question).map_or(0, |slot| slot.start())].trim_end()
    }

    /// The question with its slots in words, for a model that cannot be held to [`Self::pattern`].
    pub fn outline(&self) -> String {
        let in_words = |slot: &Captures| match &slot[1] {
            "detail" => format!("<{}>", self.details.join(" | ")),
            "options" => "<option> or <option>".to_owned(),
            "other" => "<another thing>".to_owned(),
            name => format!("<{name}>"),
        };
        SLOT.replace_all(&self.question, in_words).into_owned()
    }

    /// A regular expression for every way to fill the frame.
    pub fn pattern(&self, things: &Things) -> String {
        match self.positions(things) {
            Some(questions) => format!("({})", any_of(questions)),
            None => self.expression(things, |_, inner| format!("({inner})")),
        }
    }

    fn reader(&self, things: &Things) -> Result<Regex> {
        let named = self.expression(things, |slot, inner| format!("(?<{slot}>{inner})"));
        Ok(RegexBuilder::new(&named).case_insensitive(true).build()?)
    }

    fn expression(&self, things: &Things, group: impl Fn(&str, String) -> String) -> String {
        let mut literals = SLOT.split(&self.question).map(regex::escape);
        let mut expression = literals.next().unwrap_or_default();
        for (slot, literal) in slots(&self.question).zip(literals) {
            let inner = match slot {
                "other" => any_of(&things.single),
                "detail" => any_of(&self.details),
                "options" => self.options.iter().flat_map(|list| any_two(list)).collect::<Vec<_>>().join("|"),
                _ => any_of(self.subjects(things)),
            };
            expression += &(group(slot, inner) + &literal);
        }
        expression
    }

    /// How `reply` fills the frame, if it does so anywhere and names nothing twice.
    pub fn read(&self, reply: &str, things: &Things) -> Result<Option<Filled<'_>>> {
        let Some(found) = self.reader(things)?.captures(reply) else { return Ok(None) };
        let mut words: BTreeMap<_, _> =
            slots(&self.question).map(|slot| (slot, found[slot].to_lowercase())).collect();
        let options = words.remove("options").unwrap_or_default();
        let options = options.split_once(" or ").map(|(a, b)| [a.to_owned(), b.to_owned()]);
        let repeats = words.get("other").is_some_and(|other| words.get("thing") == Some(other));
        Ok((!repeats).then_some(Filled { frame: self, words, options }))
    }
}

/// A frame with the words that a model chose.
#[derive(Clone)]
pub(super) struct Filled<'a> {
    frame: &'a Frame,
    words: BTreeMap<&'a str, String>,
    /// `None` for a count.
    options: Option<[String; 2]>,
}

impl Filled<'_> {
    fn fill(&self, wording: &str, rest: &str) -> String {
        let word = |slot: &Captures| self.words.get(&slot[1]).map_or(rest, String::as_str).to_owned();
        SLOT.replace_all(wording, word).into_owned()
    }

    /// The first question, with its options in each order.
    pub fn questions(&self) -> Vec<String> {
        let orders = match &self.options {
            Some([a, b]) => vec![format!("{a} or {b}"), format!("{b} or {a}")],
            None => vec![String::new()],
        };
        orders.iter().map(|options| self.fill(&self.frame.question, options)).collect()
    }

    pub fn possible_answers(&self) -> Vec<String> {
        let counts = || (0..=MAX_MAPPED_COUNT).map(|count| count.to_string()).collect();
        self.options.as_ref().map_or_else(counts, |options| options.to_vec())
    }

    /// A second question whose answer is `wanted` where the first has `answer`, and the answer map.
    /// `None` for a count of nothing or of too many.
    pub fn second(
        &self,
        answer: &str,
        wanted: bool,
        rng: &mut impl Rng,
    ) -> Option<(String, Vec<Vec<String>>)> {
        let possible = self.possible_answers();
        let place = possible.iter().position(|possible| answer::same(possible, answer))?;
        let nameable = match self.options {
            Some(_) => 0..=1,
            None if (1..=MAX_COUNT).contains(&place) => (place - 1).max(1)..=place + 1,
            None => return None,
        };
        let candidates: Vec<_> = nameable
            .flat_map(|named| self.frame.wordings().map(move |(test, wording)| (test, wording, named)))
            // "Fewer than 1" of what the question takes to be there is never so.
            .filter(|&(test, _, named)| {
                test.holds(place, named) == wanted && (test, named) != (Test::FewerThan, 1)
            })
            .collect();
        let &(test, wording, named) = candidates.choose(rng)?;
        let row = |(place, answer): (usize, &String)| {
            vec![answer.clone(), yes_or_no(test.holds(place, named)).into()]
        };
        Some((self.fill(wording, &possible[named]), possible.iter().enumerate().map(row).collect()))
    }
}
