//! A record's own question, asked about other rows of its table.
//!
//! A small model writes few usable questions, and one question for each record teaches little. A
//! variant has the user's wording and, like its original, no label: the model's answers decide its candidate.

use std::collections::HashMap;

use anyhow::Result;
use rand::prelude::*;

use crate::answer::same;
use crate::data::{Question, Record};
use crate::generate::pairs::table::Table;

/// Up to `most` copies of `record` in which question `index` is a variant; none without a table.
pub(super) fn variants(
    record: &Record,
    index: usize,
    most: usize,
    rng: &mut impl Rng,
) -> Result<Vec<Record>> {
    let question = &record.questions[index];
    let table = Table::of(record)?;
    let Some((_, rows)) = table.as_ref().and_then(Table::header_and_body) else { return Ok(Vec::new()) };
    let text = &question.question;
    // A cell that stands twice does not say which row is meant.
    let cells = rows.iter().flat_map(|row| row.iter().enumerate()).filter(|(_, cell)| !cell.is_empty());
    let mut copies = HashMap::<&String, usize>::new();
    cells.clone().for_each(|(_, cell)| *copies.entry(cell).or_default() += 1);

    // The longest, since "pencil" is also found in "pencil sharpener".
    let named = cells.clone().filter(|(_, cell)| position(text, cell).is_some());
    let longest = named.max_by_key(|(_, cell)| cell.len());
    let Some((column, old)) = longest.filter(|(_, cell)| copies[cell] == 1) else { return Ok(Vec::new()) };

    // Exchanging two names in all questions and in the map keeps it true. For numbers it does not: "above 7".
    let is_about_row =
        |other: &Question| other.choices.is_empty() && position(&other.question, old).is_some();
    let keeps_map = column == 0 && record.questions.iter().all(is_about_row);
    let changed = if keeps_map { &record.questions[..] } else { std::slice::from_ref(question) };
    let is_unnamed =
        |cell: &str| changed.iter().all(|own| position(&replace(&own.question, old, ""), cell).is_none());
    let others =
        cells.filter(|&(own, cell)| own == column && cell != old && copies[cell] == 1 && is_unnamed(cell));
    let variant = |(_, new): (usize, &String)| {
        let mut variant = record.clone();
        variant.questions.iter_mut().for_each(|own| own.question = replace(&own.question, old, new));
        variant.answer_map.retain(|_| keeps_map);
        for answer in variant.answer_map.iter_mut().flatten() {
            if let Some((_, to)) = [(old, new), (new, old)].into_iter().find(|(from, _)| same(from, answer)) {
                to.clone_into(answer);
            }
        }
        variant
    };
    Ok(others.sample(rng, most).into_iter().map(variant).collect())
}

fn replace(text: &str, old: &str, new: &str) -> String {
    let Some(start) = position(text, old) else { return text.to_owned() };
    format!("{}{new}{}", &text[..start], replace(&text[start + old.len()..], old, new))
}

/// Where `cell` stands in `text` as whole words: 9 is not in "19", "-9", "$9" or "9.5".
fn position(text: &str, cell: &str) -> Option<usize> {
    let is_punctuation = |c: char| "\"'“”‘’(),.:;?!".contains(c);
    let is_gap = |next: Option<char>| next.is_none_or(char::is_whitespace);
    text.match_indices(cell).map(|(start, _)| start).find(|&start| {
        is_gap(text[..start].trim_end_matches(is_punctuation).chars().next_back())
            && is_gap(text[start + cell.len()..].trim_start_matches(is_punctuation).chars().next())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::TextView;

    fn varied(text: &str, questions: &[&str], answer_map: &[[&str; 2]]) -> Vec<Record> {
        let record = Record {
            text: Some(TextView::Inline(text.into())),
            questions: questions
                .iter()
                .map(|&text| Question { question: text.into(), ..Question::default() })
                .collect(),
            answer_map: answer_map.iter().map(|row| row.map(String::from).to_vec()).collect(),
            ..Record::default()
        };
        variants(&record, 0, 9, &mut crate::seed::rng(0, "", &[])).unwrap()
    }

    fn all(text: &str, question: &str) -> Vec<String> {
        let mut all: Vec<_> = varied(text, &[question], &[])
            .iter()
            .map(|record| record.questions[0].question.clone())
            .collect();
        all.sort();
        all
    }

    #[test]
    fn the_map_follows_a_name_and_is_dropped_for_a_number() {
        let shop = "Item | Count\npen | 9\nink | 4\npad | 2";
        let [renamed] = &varied(
            shop,
            &["Which has more, pen or ink?", "Is ink below pen?"],
            &[["pen", "yes"], ["ink", "no"]],
        )[..] else {
            panic!("only pad is unnamed")
        };
        assert_eq!(renamed.questions[1].question, "Is pad below pen?");
        assert_eq!(renamed.answer_map, [["pen", "yes"], ["pad", "no"]]);
        let renumbered = varied(shop, &["Which has 9?", "Has pen 9?"], &[["pen", "yes"], ["ink", "no"]]);
        assert!(renumbered.len() == 2 && renumbered.iter().all(|record| record.answer_map.is_empty()));
    }

    #[test]
    fn a_named_cell_gives_way_to_the_others_of_its_column() {
        let shop = "Stock\nItem | Count\npen | 9\npen case | 19\nink | 4\npad | 4";
        assert_eq!(all(shop, "Count of pen case?"), ["Count of ink?", "Count of pad?", "Count of pen?"]);
        assert_eq!(all(shop, "Which Item has 19?"), ["Which Item has 9?"]);
        assert_eq!(all(shop, "Is pad above pen case?"), ["Is pad above ink?", "Is pad above pen?"]);
        for unchanged in ["Which has 4?", "Which has 9.5, -9 or $9?", "Is it pink?", "What is the top Count?"]
        {
            assert_eq!(all(shop, unchanged), [""; 0], "{unchanged}");
        }
        assert_eq!(all("A pen and ink.", "Where is the pen?"), [""; 0]);
    }
}
