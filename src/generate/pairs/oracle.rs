//! For tests: answers questions about a table from their English alone, without the claims or the
//! wording file that they were made from.

use crate::answer;
use crate::data::Record;

const MORE: &[&str] =
    &["higher", "greater", "larger", "highest", "largest", "rise", "increase", "up", "exceed", "top"];
const LESS: &[&str] =
    &["lower", "smaller", "lowest", "smallest", "fall", "decrease", "drop", "down", "trails"];

/// A question, in lower case and with spaces for its punctuation.
pub struct Words(String);

impl Words {
    pub fn new(text: &str) -> Self {
        let words = text.split(' ').map(|word| word.trim_matches(['?', ',', ':', '.']).to_lowercase());
        Self(words.fold(" ".to_owned(), |all, word| all + &word + " "))
    }

    pub fn find(&self, phrase: &str) -> Option<usize> {
        self.0.find(&format!(" {} ", phrase.to_lowercase()))
    }

    pub fn has(&self, any_of: &[&str]) -> bool {
        any_of.iter().any(|phrase| self.find(phrase).is_some())
    }

    /// The `rows` whose names it has, the subject of a comparison first.
    pub fn named<'a, T>(&self, rows: &'a [(String, T)]) -> Vec<&'a (String, T)> {
        let mut named: Vec<_> = rows.iter().filter(|row| self.has(&[&row.0])).collect();
        named.sort_by_key(|row| self.find(&row.0));
        if self.has(&["compared with", "relative to"]) {
            named.reverse();
        }
        named
    }

    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.0.split(' ').filter_map(|word| word.parse().ok())
    }

    /// Answers a question about how many there are of something, where there are `count`.
    pub fn about_count(&self, count: usize) -> String {
        let Some(named) = self.numbers().next().map(|number| number as usize) else {
            return count.to_string();
        };
        let readings = [
            (&["more", "exceed"][..], count > named),
            (&["at least"], count >= named),
            (&["fewer"], count < named),
            (&["at most", "no greater"], count <= named),
            (&["exactly", "equal", "precisely"], count == named),
        ];
        yes_if(only(readings.into_iter().filter(|(words, _)| self.has(words))).1)
    }
}

/// The two words around an "or".
pub fn alternatives(question: &str) -> Option<[String; 2]> {
    let (before, after) = question.split_once(" or ")?;
    let both = [before.rsplit(' ').next()?, after.split([' ', '?']).next()?];
    Some(both.map(str::to_owned))
}

pub fn yes_if(holds: bool) -> String {
    if holds { "yes" } else { "no" }.to_owned()
}

/// Panics where a question has no answer, or several.
#[track_caller]
pub fn only<T>(candidates: impl IntoIterator<Item = T>) -> T {
    let mut candidates = Vec::from_iter(candidates);
    assert_eq!(candidates.len(), 1, "there is no single answer");
    candidates.remove(0)
}

/// Rows of a one-word name and its value.
pub struct Sheet(Vec<(String, u32)>);

impl Sheet {
    /// Of lines such as `a | 1 | 2` under a header, the column that `question` names, or else the first.
    pub fn read<'a>(lines: impl Iterator<Item = &'a str>, question: &str) -> Self {
        let mut rows = lines.map(|line| line.split(" | ").collect::<Vec<_>>());
        let (header, asked) = (rows.next().unwrap(), Words::new(question));
        let column = (1..header.len()).find(|&column| asked.has(&[header[column]])).unwrap_or(1);
        Self(rows.map(|row| (row[0].to_owned(), row[column].parse().unwrap())).collect())
    }

    /// Panics where the question has no single answer.
    pub fn answer(&self, question: &str) -> String {
        let asked = Words::new(question);
        let number = asked.numbers().find(|number| self.0.iter().all(|row| row.0 != number.to_string()));
        let owner = |value: u32| only(self.0.iter().filter(|row| row.1 == value)).0.clone();
        let beats = |a: u32, b: u32| if asked.has(MORE) { a > b } else { a < b };
        let values = || self.0.iter().map(|row| row.1);
        let winner = || owner(if asked.has(MORE) { values().max() } else { values().min() }.unwrap());
        let is_ranking = asked.has(MORE) || asked.has(LESS);
        match (&asked.named(&self.0)[..], number) {
            ([a, b], None) if a.1 == b.1 => panic!("{question} is a tie"),
            ([a, b], None) if asked.has(&["increase"]) && asked.has(&["decrease"]) => {
                if b.1 > a.1 { "increase" } else { "decrease" }.to_owned()
            }
            ([a, b], None) if asked.has(&["from", "between"]) => yes_if(beats(b.1, a.1)),
            ([a, b], None) if asked.has(&["or"]) => if beats(a.1, b.1) { a } else { b }.0.clone(),
            ([a, b], None) => yes_if(beats(a.1, b.1)),
            ([a], None) if asked.has(&["any"]) => yes_if(values().any(|value| beats(value, a.1))),
            ([a], None) if is_ranking => yes_if(winner() == a.0),
            ([a], None) => a.1.to_string(),
            ([a], Some(value)) => yes_if((a.1 == value) != asked.has(&["different", "wrong"])),
            ([], None) if is_ranking => winner(),
            ([], Some(value)) if asked.has(&["which"]) => owner(value),
            ([], _) => asked.about_count(self.0.len()),
            _ => panic!("cannot read {question}"),
        }
    }
}

/// The labels, given as replies, are read as right and go together under the map, which also tells
/// each from some wrong answer.
pub fn assert_fits_map(record: &Record) {
    let [first, second] = &record.questions[..] else { panic!("no pair: {record:#?}") };
    assert_ne!(first.question, second.question);
    let (labels, map) = ([first.answer[0].clone(), second.answer[0].clone()], &record.answer_map);
    assert!(map.iter().any(|row| row == &labels), "{record:#?}");
    for (side, question) in record.questions.iter().enumerate() {
        let read = answer::parse(&labels[side], question);
        assert!(read.is_some_and(|read| answer::is_correct(&read, &question.answer)), "{record:#?}");
        let contradicts = |row: &Vec<String>| {
            let mut mixed = labels.to_vec();
            mixed[side].clone_from(&row[side]);
            !map.contains(&mixed)
        };
        assert!(map.iter().any(contradicts), "{record:#?}");
    }
}
