//! For tests: answers questions about a table from their English alone, without the claims or the
//! wording file that they were made from.

use std::collections::{BTreeMap, HashMap};

use crate::answer;
use crate::data::Record;

const MORE: &[&str] = &["higher", "greater", "larger", "highest", "largest", "rise", "increase"];
const LESS: &[&str] = &["lower", "smaller", "lowest", "smallest", "fall", "decrease", "drop"];

/// Rows of a one-word name and its value.
pub struct Sheet(Vec<(String, u32)>);

/// A question, taken apart.
pub struct Asked {
    words: Vec<String>,
    /// The rows that it names, in order.
    named: Vec<(String, u32)>,
    pub number: Option<u32>,
}

impl Asked {
    fn has(&self, any_of: &[&str]) -> bool {
        self.words.iter().any(|word| any_of.contains(&word.to_lowercase().as_str()))
    }

    pub fn alternatives(&self) -> Option<[String; 2]> {
        let or = self.words.iter().position(|word| word == "or")?;
        Some([self.words[or - 1].clone(), self.words[or + 1].clone()])
    }

    /// The question without its names, numbers and nouns.
    pub fn template(&self) -> String {
        let counting =
            ["how", "what", "more", "fewer", "least", "most", "exactly", "equal", "different", "any", "or"];
        let telling = |word: &&str| [MORE, LESS, &counting].iter().any(|list| list.contains(word));
        let words: Vec<&str> = self.words.iter().map(String::as_str).filter(telling).collect();
        format!("{} {words:?} {}", self.words[0], self.named.len())
    }
}

impl Sheet {
    pub fn read<'a>(rows: impl Iterator<Item = &'a str>) -> Self {
        let cells = rows.map(|row| row.split_once(" | ").unwrap());
        Self(cells.map(|(name, value)| (name.to_owned(), value.parse().unwrap())).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn parse(&self, question: &str) -> Asked {
        let words: Vec<String> =
            question.split(' ').map(|word| word.trim_matches(['?', ',', ':']).into()).collect();
        let row = |word: &String| self.0.iter().find(|row| &row.0 == word).cloned();
        let number = words.iter().filter(|word| row(word).is_none()).find_map(|word| word.parse().ok());
        Asked { named: words.iter().filter_map(row).collect(), number, words }
    }

    /// Panics where the question has no single answer.
    pub fn answer(&self, question: &str) -> String {
        let asked = self.parse(question);
        let yes_if = |holds: bool| if holds { "yes" } else { "no" }.to_owned();
        let only = |value: u32| match self.0.iter().filter(|row| row.1 == value).collect::<Vec<_>>()[..] {
            [row] => row.0.clone(),
            _ => panic!("{question} has no single answer"),
        };
        let beats = |a: u32, b: u32| if asked.has(MORE) { a > b } else { a < b };
        let values = || self.0.iter().map(|row| row.1);
        let winner = || only(if asked.has(MORE) { values().max() } else { values().min() }.unwrap());
        let (count, is_ranking) = (self.len() as u32, asked.has(MORE) || asked.has(LESS));
        match (&asked.named[..], asked.number) {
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
            ([a], Some(value)) => yes_if((a.1 == value) != asked.has(&["different"])),
            ([], None) if is_ranking => winner(),
            ([], None) => count.to_string(),
            ([], Some(value)) if asked.has(&["which"]) => only(value),
            ([], Some(k)) if asked.has(&["more"]) => yes_if(count > k),
            ([], Some(k)) if asked.has(&["least"]) => yes_if(count >= k),
            ([], Some(k)) if asked.has(&["fewer"]) => yes_if(count < k),
            ([], Some(k)) if asked.has(&["most"]) => yes_if(count <= k),
            ([], Some(k)) if asked.has(&["exactly", "equal"]) => yes_if(count == k),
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

/// Gives the answer that was commonest for a key.
pub struct BlindGuesser<'a>(HashMap<&'a String, BTreeMap<&'a String, usize>>);

impl<'a> BlindGuesser<'a> {
    pub fn fit(keys_and_answers: impl Iterator<Item = (&'a String, &'a String)>) -> Self {
        let mut seen: HashMap<_, BTreeMap<_, usize>> = HashMap::new();
        for (key, answer) in keys_and_answers {
            *seen.entry(key).or_default().entry(answer).or_default() += 1;
        }
        Self(seen)
    }

    pub fn guess(&self, key: &String) -> Option<String> {
        self.0.get(key)?.iter().max_by_key(|(_, count)| **count).map(|(answer, _)| (*answer).clone())
    }
}
