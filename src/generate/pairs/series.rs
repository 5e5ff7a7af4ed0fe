//! Claims about named numbers, whether a chart or a table's column shows them.
//!
//! Each claim holds half of the time, whatever it names. Where a tie would leave it without one
//! right answer, there is none.

use rand::prelude::*;

use super::claim::{Answers, Claim, Family, Unknown};

/// The most wrong answers that an `answer_map` lists for one question.
const LISTED_RIVALS: usize = 12;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    pub value: f64,
    /// The value as the view writes it: "$1,200".
    pub shown: String,
}

impl Entry {
    pub fn whole(name: impl Into<String>, value: u32) -> Self {
        Self { name: name.into(), value: value.into(), shown: value.to_string() }
    }
}

/// Two or more entries with different names.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// What an entry is, in the singular: "country".
    pub item: String,
    /// What its value is, in the singular: "number of visitors".
    pub measure: String,
    pub entries: Vec<Entry>,
}

impl Series {
    /// Names that each go with a text of their own, for lookups.
    pub fn matching(rows: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        let entries = rows.into_iter().zip(0..).map(|((name, shown), place)| Entry {
            name: name.into(),
            value: f64::from(place),
            shown: shown.into(),
        });
        Self::unnamed(entries)
    }

    /// For claims whose wording names neither the item nor the measure.
    pub fn unnamed(entries: impl IntoIterator<Item = Entry>) -> Self {
        Self { item: String::new(), measure: String::new(), entries: entries.into_iter().collect() }
    }

    pub fn comparison(&self, rng: &mut impl Rng) -> Option<Claim> {
        let [a, b] = self.two_that_differ(rng)?;
        Some(self.claim(Family::Higher, a.value > b.value, a).with("b", &b.name))
    }

    /// For entries in the order of time.
    pub fn trend(&self, rng: &mut impl Rng) -> Option<Claim> {
        let start = rng.random_range(0..self.entries.len() - 1);
        let (a, b) = (&self.entries[start], &self.entries[start + 1]);
        (a.value != b.value).then(|| self.claim(Family::Rises, b.value > a.value, a).with("b", &b.name))
    }

    pub fn extreme(&self, rng: &mut impl Rng) -> Option<Claim> {
        let (sign, extreme, beyond) = *[
            (1.0, "highest", "higher"),
            (1.0, "largest", "larger"),
            (-1.0, "lowest", "lower"),
            (-1.0, "smallest", "smaller"),
        ]
        .choose(rng)?;
        Some(self.furthest(sign, rng)?.with("extreme", extreme).with("beyond", beyond))
    }

    /// About the highest value where `sign` is 1, and the lowest where it is -1. The caller names which.
    pub fn furthest(&self, sign: f64, rng: &mut impl Rng) -> Option<Claim> {
        let best = self.entries.iter().max_by(|a, b| (sign * a.value).total_cmp(&(sign * b.value)))?;
        let other = self.entries.iter().filter(|entry| entry.value != best.value).choose(rng)?;
        let named = if rng.random() { best } else { other };
        let claim = self.claim(Family::Extreme, named == best, named);
        self.is_untied(best)
            .then(|| claim.asking(Unknown::Item, self.answers(best, named, |entry| &entry.name)))
    }

    /// A wrong value is another entry's, so that only the view tells it from the right one.
    pub fn lookup(&self, rng: &mut impl Rng) -> Option<Claim> {
        let [named, other] = self.two_that_differ(rng)?;
        let asked: &[Unknown] = match rng.random_range(0..4) {
            _ if !self.is_untied(named) || !self.is_untied(other) => &[Unknown::Value],
            0 => &[Unknown::Item],
            1 => &[Unknown::Value, Unknown::Item],
            _ => &[Unknown::Value],
        };
        // Two open questions only determine each other where the claim holds.
        let owner = if asked.len() == 2 || rng.random() { named } else { other };
        let claim = self.claim(Family::HasValue, owner == named, named).with("value", &owner.shown);
        Some(asked.iter().fold(claim, |claim, &unknown| match unknown {
            Unknown::Item => claim.asking(unknown, self.answers(owner, named, |entry| &entry.name)),
            _ => claim.asking(unknown, self.answers(named, owner, |entry| &entry.shown)),
        }))
    }

    fn claim(&self, family: Family, holds: bool, subject: &Entry) -> Claim {
        Claim::new(family, holds)
            .with("item", &self.item)
            .with("measure", &self.measure)
            .with("a", &subject.name)
    }

    fn two_that_differ(&self, rng: &mut impl Rng) -> Option<[&Entry; 2]> {
        let first = self.entries.choose(rng)?;
        let mut both = [first, self.entries.iter().filter(|entry| entry.value != first.value).choose(rng)?];
        both.shuffle(rng);
        Some(both)
    }

    fn is_untied(&self, entry: &Entry) -> bool {
        self.entries.iter().filter(|other| other.value == entry.value).count() == 1
    }

    /// For a question that `right` answers, where the claim says that `claimed` does.
    fn answers(&self, right: &Entry, claimed: &Entry, text: impl Fn(&Entry) -> &String) -> Answers {
        let mut refuting = Vec::new();
        for rival in self.entries.iter().take(LISTED_RIVALS).chain([right]).map(&text) {
            if rival != text(claimed) && !refuting.contains(rival) {
                refuting.push(rival.clone());
            }
        }
        Answers { right: text(right).clone(), by_outcome: vec![vec![text(claimed).clone()], refuting] }
    }
}
