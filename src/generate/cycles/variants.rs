//! A record's own question, asked about other rows of its table.
//!
//! A small model writes few usable questions, and one question for each record teaches little. A
//! variant has the user's wording and, like its original, no label: the model's answers decide its candidate.

use std::collections::HashMap;

use anyhow::Result;
use rand::prelude::*;

use crate::data::{Question, Record};
use crate::generate::pairs::table::Table;

/// Up to `most` variants. There are none without a table, or where the choices might not fit them.
pub(super) fn variants(
    record: &Record,
    question: &Question,
    most: usize,
    rng: &mut impl Rng,
) -> Result<Vec<String>> {
    let table = Table::of(record)?.filter(|_| question.choices.is_empty());
    let Some((_, rows)) = table.as_ref().and_then(Table::header_and_body) else { return Ok(Vec::new()) };
    let text = &question.question;
    // A cell that stands twice does not say which row is meant.
    let cells = rows.iter().flat_map(|row| row.iter().enumerate()).filter(|(_, cell)| !cell.is_empty());
    let mut copies = HashMap::<&String, usize>::new();
    cells.clone().for_each(|(_, cell)| *copies.entry(cell).or_default() += 1);

    // The longest, since "pencil" is also found in "pencil sharpener".
    let named = cells.clone().filter_map(|(column, cell)| Some((column, cell, position(text, cell)?)));
    let longest = named.max_by_key(|(_, cell, _)| cell.len());
    let Some((column, old, start)) = longest.filter(|(_, cell, _)| copies[cell] == 1) else {
        return Ok(Vec::new());
    };
    let (before, after) = (&text[..start], &text[start + old.len()..]);
    let is_unnamed = |cell: &str| position(before, cell).or(position(after, cell)).is_none();
    let others =
        cells.filter(|&(own, cell)| own == column && cell != old && copies[cell] == 1 && is_unnamed(cell));
    Ok(others.sample(rng, most).into_iter().map(|(_, new)| format!("{before}{new}{after}")).collect())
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

    fn all(text: &str, question: &str) -> Vec<String> {
        let record = Record { text: Some(TextView::Inline(text.into())), ..Record::default() };
        let question = Question { question: question.into(), ..Question::default() };
        let mut all = variants(&record, &question, 9, &mut crate::seed::rng(0, "", &[])).unwrap();
        all.sort();
        all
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
