//! Answers every generated question from its English and the text view alone, with none of the
//! generator's claims, templates or tables.

mod frames;
mod shop;
mod stills;

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use regex::Regex;

use crate::data::Question;
use crate::generate::pairs::oracle::{Sheet, Words, alternatives, only, yes_if};

type Rows<T> = Vec<(String, T)>;

struct Asked<'a> {
    text: &'a str,
    words: Words,
    /// Its choices, or the two answers that it names.
    options: Vec<String>,
}

/// `sort` is the record's `scene`, or else its `kind`. Panics where there is no single answer.
pub fn answer(sort: &str, view: &str, question: &Question) -> String {
    let text = &question.question;
    let asked = &Asked { text, words: Words::new(text), options: options(question) };
    match sort {
        "bar" | "line" | "pie" | "table" => Sheet::read(view.lines().skip(1), text).answer(text),
        "shop" => shop::answer(view, asked),
        "people" => stills::people(view, asked),
        "states" => stills::states(view, asked),
        "scatter" | "boxes" => stills::counting(view, asked),
        "shelves" | "field" => stills::places(view, asked),
        "errands" => stills::errands(view, asked),
        "uses" => stills::uses(view, asked),
        "weights" => stills::weights(view, asked),
        "tower" => frames::tower(view, asked),
        "switches" => frames::switches(view, asked),
        "race" => frames::race(view, asked),
        "arrivals" => frames::arrivals(view, asked),
        _ => panic!("no oracle for {sort}"),
    }
}

/// A question's choices, or the two answers that it names.
pub fn options(question: &Question) -> Vec<String> {
    alternatives(&question.question).map_or(question.choices.clone(), Vec::from)
}

/// The groups of every match of `pattern`.
fn read<'a, const N: usize>(pattern: &'static str, text: &'a str) -> Vec<[&'a str; N]> {
    static COMPILED: LazyLock<Mutex<HashMap<&str, &Regex>>> = LazyLock::new(Mutex::default);
    let compile = || &*Box::leak(Box::new(Regex::new(pattern).unwrap()));
    let regex = *COMPILED.lock().unwrap().entry(pattern).or_insert_with(compile);
    regex.captures_iter(text).map(|found| found.extract().1).collect()
}

fn number(text: &str) -> f64 {
    text.parse().unwrap()
}

impl Asked<'_> {
    fn has(&self, any_of: &[&str]) -> bool {
        self.words.has(any_of)
    }

    /// Whether it has a word of the first list, where it must have one of just one list.
    fn leans(&self, first: &[&str], second: &[&str]) -> bool {
        assert_ne!(self.has(first), self.has(second), "cannot read {}", self.text);
        self.has(first)
    }

    /// Where `truth` is the one that fits: that option, or whether the question names it.
    fn about(&self, truth: &str) -> String {
        if self.options.is_empty() { yes_if(self.has(&[truth])) } else { truth.to_owned() }
    }

    /// About which of `rows` has more, or less.
    fn rank(&self, rows: &Rows<f64>, wants_more: bool) -> String {
        let beats = |a: f64, b: f64| if wants_more { a > b } else { a < b };
        let best = |among: &[&(String, f64)]| {
            only(among.iter().filter(|a| !among.iter().any(|b| beats(b.1, a.1)))).0.clone()
        };
        let offered: Vec<_> = rows.iter().filter(|row| self.options.contains(&row.0)).collect();
        match self.words.named(rows)[..] {
            _ if !offered.is_empty() => best(&offered),
            [a, b] => yes_if(best(&[a, b]) == a.0),
            [a] => yes_if((best(&Vec::from_iter(rows)) == a.0) != self.has(&["any"])),
            _ => panic!("cannot read {}", self.text),
        }
    }

    /// About which name goes with which text.
    fn look_up(&self, rows: &Rows<String>) -> String {
        let [name, text] = [|row: &(String, String)| row.0.clone(), |row: &(String, String)| row.1.clone()]
            .map(|side| rows.iter().find(|row| self.has(&[&side(row)])));
        match (name, text) {
            (Some(a), Some(b)) => {
                yes_if((a == b) != self.has(&["other", "wrong", "different", "independent", "stay dark"]))
            }
            (Some(row), None) => row.1.clone(),
            (None, Some(row)) => row.0.clone(),
            (None, None) => panic!("cannot read {}", self.text),
        }
    }
}
