//! Answers that a photo's boxes rule out. Only plainly worded counts, presence and positions are
//! understood; any other question passes.

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};

use super::claim::Family;
use super::nouns::Noun;
use super::photo::{Fact, Nouns, Photo, Topic};
use crate::answer;
use crate::data::Record;

const IMAGE: &str = "(?:the|this) (?:image|picture|photo|scene|frame)";
const SIDE: &str = "left|right|above|below|top|bottom";

static COUNT: LazyLock<Regex> = LazyLock::new(|| {
    let everywhere =
        format!("(?: (?:there|visible|shown|present|you see|be seen))?(?: (?:in )?{IMAGE}(?: show)?)?");
    pattern(&format!("how many (?:of the )?(?<a>.+?) (?:are|can|do|does)(?:{everywhere}|(?<condition> .+))"))
});
static PRESENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!("(?:is there|are there|can you see) (?:an?|any) (?<a>.+?)(?: in {IMAGE})?"))
});
static POSITION: LazyLock<Regex> = LazyLock::new(|| {
    let at = "(?:(?:to|on|in) the )?";
    pattern(&format!(
        "(?:in {IMAGE}, )?is the (?<a>.+?) {at}(?<side>{SIDE})(?<either> or {at}(?:{SIDE}))?(?: side| half)?(?: of)? (?:{IMAGE}|the (?<b>.+))"
    ))
});

fn pattern(question: &str) -> Regex {
    Regex::new(&format!(r"^{question}\?$")).expect("the pattern is valid")
}

/// Why the boxes of `record` rule out one of its labels, if they do.
pub fn by_boxes(record: &Record) -> Result<Option<String>> {
    consult(record, |known| {
        record.questions.iter().zip(1..).find_map(|(question, number)| {
            let (asked, label) = (question.question.trim().to_lowercase(), question.answer.first()?);
            let shown = (COUNT.captures(&asked).and_then(|asked| known.count(&asked, label)))
                .or_else(|| known.presence(&PRESENCE.captures(&asked)?, label))
                .or_else(|| known.position(&POSITION.captures(&asked)?, label))?;
            Some(format!("The answer to question {number} is {label:?}, but the boxes show {shown}."))
        })
    })
}

pub fn is_about_position(question: &str) -> bool {
    POSITION.is_match(&question.to_lowercase())
}

/// Those `questions` that ask for a position which the boxes of `source` leave open, as they do for a
/// thing in the middle or for two that overlap.
pub fn unclear_positions(
    source: &Record,
    questions: impl Iterator<Item = String>,
) -> Result<HashSet<String>> {
    let unclear = consult(source, |known| {
        let is_open = |asked: Captures| known.sides(&asked).is_none();
        Some(
            questions
                .filter(|question| POSITION.captures(&question.to_lowercase()).is_some_and(is_open))
                .collect(),
        )
    });
    Ok(unclear?.unwrap_or_default())
}

/// What the boxes of `source` make sure about a count or a position that `question` asks for, as a
/// sentence. A small model can use that, though not the boxes' coordinates.
pub fn in_words(source: &Record, question: &str) -> Result<Option<String>> {
    let asked = question.to_lowercase();
    consult(source, |known| {
        (COUNT.captures(&asked).and_then(|asked| known.count_in_words(&asked)))
            .or_else(|| known.position_in_words(&POSITION.captures(&asked)?))
    })
}

/// `None` without boxes.
fn consult<T>(record: &Record, ask: impl FnOnce(&Known) -> Option<T>) -> Result<Option<T>> {
    let Some(photo) = Photo::of(record)? else { return Ok(None) };
    let nouns: Nouns = photo.labels().map(|label| (label, Noun::new(label))).collect();
    Ok(ask(&Known { facts: photo.facts(&nouns), photo: &photo, nouns: &nouns }))
}

fn amount(noun: &Noun, count: usize) -> String {
    format!("{count} {}", if count == 1 { &noun.one } else { &noun.many })
}

/// A method that takes a label returns what the boxes show instead of the answer.
struct Known<'a> {
    photo: &'a Photo,
    nouns: &'a Nouns<'a>,
    facts: Vec<Fact<'a>>,
}

impl Known<'_> {
    /// The label that `phrase` names, and whether it means all with that label, as "red cars" does not.
    fn noun(&self, phrase: &str) -> Option<(&Noun, bool)> {
        let names =
            |noun: &&Noun| [&noun.one, &noun.many, &noun.label].into_iter().any(|name| name == phrase);
        let whole = self.nouns.values().find(names).map(|noun| (noun, true));
        whole.or_else(|| Some((self.nouns.values().find(|noun| noun.includes(phrase))?, false)))
    }

    fn fact(&self, topic: Topic) -> Option<usize> {
        self.facts.iter().find_map(|&(known, value)| (known == topic).then_some(value))
    }

    /// The thing that is counted, how many boxes it has, and whether that is the answer or only bounds it.
    fn boxed(&self, asked: &Captures) -> Option<(&Noun, usize, bool)> {
        let (noun, is_whole) = self.noun(&asked["a"])?;
        let boxed = self.photo.count(&noun.label).filter(|_| noun.is_countable)?;
        let is_exact =
            is_whole && asked.name("condition").is_none() && self.fact(Topic::Count(&noun.label)).is_some();
        Some((noun, boxed, is_exact))
    }

    fn count(&self, asked: &Captures, label: &str) -> Option<String> {
        let (noun, boxed, is_exact) = self.boxed(asked)?;
        let claimed = (0..=100).find(|count: &usize| answer::same(label, &count.to_string()))?;
        (claimed > boxed || (is_exact && claimed < boxed)).then(|| amount(noun, boxed))
    }

    fn count_in_words(&self, asked: &Captures) -> Option<String> {
        let (noun, boxed, is_exact) = self.boxed(asked)?;
        is_exact.then(|| format!("The image shows {}.", amount(noun, boxed)))
    }

    fn presence(&self, asked: &Captures, label: &str) -> Option<String> {
        let (noun, is_whole) = self.noun(&asked["a"])?;
        self.fact(Topic::One(Family::Present, &noun.label))?;
        (is_whole && answer::same(label, "no")).then(|| noun.with_article())
    }

    /// The side that the thing is on, and the opposite one.
    fn sides(&self, asked: &Captures) -> Option<(&'static str, &'static str)> {
        let (a, side) = (self.noun(&asked["a"])?.0, &asked["side"]);
        let (sides, alone, between) = match side {
            "left" | "right" => (["left", "right"], Family::OnTheLeft, Family::LeftOf),
            "top" | "bottom" => (["top", "bottom"], Family::AtTheTop, Family::Above),
            _ => (["above", "below"], Family::AtTheTop, Family::Above),
        };
        let is_first = match asked.name("b") {
            None => self.fact(Topic::One(alone, &a.label))? == 1,
            // "On the top of the table" is no position in the image.
            Some(_) if sides[0] == "top" => return None,
            Some(b) => {
                let (a, b) = (a.label.as_str(), self.noun(b.as_str())?.0.label.as_str());
                (self.fact(Topic::Two(between, a.min(b), a.max(b)))? == 1) == (a < b)
            }
        };
        Some((sides[usize::from(!is_first)], sides[usize::from(is_first)]))
    }

    fn position_in_words(&self, asked: &Captures) -> Option<String> {
        let (thing, (side, _)) = (&asked["a"], self.sides(asked)?);
        Some(match (asked.name("b").map(|other| other.as_str()), side) {
            (None, _) => format!("The {thing} is in the {side} half of the image."),
            (Some(other), "left" | "right") => format!("The {thing} is to the {side} of the {other}."),
            (Some(other), _) => format!("The {thing} is {side} the {other}."),
        })
    }

    fn position(&self, asked: &Captures, label: &str) -> Option<String> {
        let (shown, opposite) = self.sides(asked)?;
        let wrong = match asked.name("either") {
            Some(_) => opposite,
            None if &asked["side"] == shown => "no",
            None => "yes",
        };
        answer::same(label, wrong).then(|| format!("{shown:?} for the {}", &asked["a"]))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::data::{ImageSource, Object, Question};

    fn photo(question: &str, answer: &str) -> Record {
        let boxes =
            [("person", [5.0, 5.0]), ("dog", [70.0, 70.0]), ("cup", [40.0, 5.0]), ("cup", [40.0, 70.0])];
        let object = |(label, [left, top]): (&str, [f64; 2])| Object {
            label: label.into(),
            bbox: [left, top, 20.0, 20.0],
            crowd: false,
        };
        Record {
            images: vec![ImageSource::File("unread.png".into())],
            objects: boxes.map(object).into(),
            extra: json!({"width": 100, "height": 100}).as_object().unwrap().clone(),
            questions: vec![Question {
                question: question.into(),
                answer: vec![answer.into()],
                ..Question::default()
            }],
            ..Record::default()
        }
    }

    fn is_refuted(question: &str, answer: &str) -> bool {
        by_boxes(&photo(question, answer)).unwrap().is_some()
    }

    #[test]
    fn only_what_the_boxes_settle_is_put_in_words() {
        for (question, told) in [
            ("How many cups are in the image?", Some("The image shows 2 cups.")),
            (
                "Is the dog to the left or right of the person?",
                Some("The dog is to the right of the person."),
            ),
            ("Is the person below or above the dog?", Some("The person is above the dog.")),
            (
                "Is the dog in the top or bottom half of the image?",
                Some("The dog is in the bottom half of the image."),
            ),
            ("How many cups are full?", None),
            ("Is the cup above or below the dog?", None),
        ] {
            assert_eq!(in_words(&photo(question, ""), question).unwrap().as_deref(), told);
        }
    }

    #[test]
    fn only_the_wrong_answer_is_refuted() {
        for (question, right, wrong) in [
            ("How many cups are there in the image?", "two", "1"),
            ("How many cups are in the picture?", "2", "3"),
            ("How many cups are full?", "1", "3"),
            ("How many red cups are there?", "0", "3"),
            ("How many men can you see?", "0", "2"),
            ("Is there a dog in the image?", "yes", "no"),
            ("Is the dog to the left or right of the man?", "right", "left"),
            ("Is the person to the left of the dog?", "yes", "no"),
            ("Is the person below the dog?", "no", "yes"),
            ("Is the dog in the top or bottom half of the image?", "bottom", "top"),
            ("Is the dog on the left side of the picture?", "no", "yes"),
        ] {
            assert!(!is_refuted(question, right) && is_refuted(question, wrong), "{question}");
        }
    }

    #[test]
    fn what_the_boxes_leave_open_passes() {
        for question in
            ["Is there a tree?", "Is there a black dog?", "Is the cup above the dog?", "Is the dog asleep?"]
        {
            assert!(!is_refuted(question, "yes") && !is_refuted(question, "no"), "{question}");
        }
        assert!(!is_refuted("How many legs of the dog are visible?", "4"));
    }
}
