//! What was written, and how evenly its answers are spread.

use std::collections::BTreeMap;
use std::fmt;

use comfy_table::{CellAlignment, Table, presets};

use crate::data::Record;

#[derive(Debug, Default)]
pub struct Summary {
    /// The different images or tables that had boxes or cells.
    pub sources: usize,
    /// Those of them that gave a pair.
    pub used: usize,
    categories: BTreeMap<String, Tally>,
}

#[derive(Debug, Default)]
struct Tally {
    pairs: usize,
    answers: BTreeMap<String, usize>,
}

impl Summary {
    pub fn pairs(&self) -> usize {
        self.categories.values().map(|tally| tally.pairs).sum()
    }

    pub(super) fn add(&mut self, pair: &Record) {
        let tally = self.categories.entry(pair.category.clone().unwrap_or_default()).or_default();
        tally.pairs += 1;
        for answer in pair.questions.iter().flat_map(|question| &question.answer) {
            *tally.answers.entry(answer.clone()).or_default() += 1;
        }
    }
}

/// A table with a row for each category.
impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new();
        table.load_preset(presets::NOTHING).set_header([
            "category",
            "pairs",
            "yes",
            "no",
            "other",
            "commonest others",
        ]);
        for (category, Tally { pairs, answers }) in &self.categories {
            let [yes, no] = ["yes", "no"].map(|answer| answers.get(answer).copied().unwrap_or(0));
            let mut others: Vec<_> =
                answers.iter().filter(|(answer, _)| *answer != "yes" && *answer != "no").collect();
            others.sort_by(|a, b| b.1.cmp(a.1));
            let commonest: Vec<_> =
                others.iter().take(4).map(|(answer, times)| format!("{answer} ({times})")).collect();
            let counts = [*pairs, yes, no, 2 * pairs - yes - no].map(|count| count.to_string());
            table.add_row([category.clone()].into_iter().chain(counts).chain([commonest.join(", ")]));
        }
        table
            .column_iter_mut()
            .skip(1)
            .take(4)
            .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        f.write_str(&table.trim_fmt())
    }
}
