//! What became of the drafts.

use std::collections::BTreeMap;
use std::fmt;

use comfy_table::{CellAlignment, Table, presets};
use serde::{Deserialize, Serialize};

use super::check::Flaw;
use super::{Draft, Form};
use crate::answer;

const EXAMPLE_CHARS: usize = 160;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Yield {
    /// Settled with the first batch, so that a job which continues keeps it.
    pub form: Option<Form>,
    pub images: usize,
    categories: BTreeMap<String, Tally>,
    /// The first draft that each check dropped.
    examples: BTreeMap<Flaw, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub drafts: usize,
    dropped: BTreeMap<Flaw, usize>,
    pub kept: usize,
    /// Kept pairs by their second answer.
    pub yes: usize,
    pub no: usize,
}

impl Yield {
    pub fn kept(&self) -> usize {
        self.categories.values().map(|tally| tally.kept).sum()
    }

    pub(super) fn tally(&self, category: &str) -> Tally {
        self.categories.get(category).cloned().unwrap_or_default()
    }

    pub(super) fn add(&mut self, draft: &Draft) {
        let tally = self.categories.entry(draft.category.to_owned()).or_default();
        tally.drafts += 1;
        match &draft.pair {
            Err(flaw) => {
                *tally.dropped.entry(*flaw).or_default() += 1;
                if !draft.text.is_empty() {
                    self.examples.entry(*flaw).or_insert_with(|| one_line(&draft.text));
                }
            }
            Ok(pair) => {
                tally.kept += 1;
                tally.yes += usize::from(answer::is_correct("yes", &pair.questions[1].answer));
                tally.no += usize::from(answer::is_correct("no", &pair.questions[1].answer));
            }
        }
    }

    /// The checks that this job applied.
    fn checks(&self) -> impl Iterator<Item = (Flaw, &'static str)> {
        let has_failures =
            self.categories.values().any(|tally| tally.dropped.contains_key(&Flaw::CallFailed));
        let is_framed = self.form == Some(Form::Framed);
        let checks = [
            (Flaw::CallFailed, "a call failed", has_failures),
            (Flaw::Malformed, "malformed", true),
            (Flaw::Duplicate, "duplicate", true),
            (Flaw::Unsure, "no sure answer", is_framed),
            (Flaw::Leaks, "answer in the question", true),
            (Flaw::ContradictsBoxes, "contradicts the boxes", true),
            (Flaw::DoesNotFollow, "does not follow", !is_framed),
            (Flaw::AnswerableBlind, "answerable blind", true),
        ];
        checks.into_iter().filter_map(|(flaw, name, applies)| applies.then_some((flaw, name)))
    }
}

fn one_line(text: &str) -> String {
    let printable = |character: char| if character.is_control() { ' ' } else { character };
    text.chars().map(printable).take(EXAMPLE_CHARS).collect()
}

/// A table with a row for each check and a column for each category, and a draft that each check dropped.
impl fmt::Display for Yield {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new();
        let header = ["", "all"].into_iter().chain(self.categories.keys().map(String::as_str));
        table.load_preset(presets::NOTHING).set_header(header);
        let mut add = |label: &str, count: &dyn Fn(&Tally) -> usize| {
            let counts = self.categories.values().map(count);
            let cells = [counts.clone().sum()].into_iter().chain(counts).map(|count| count.to_string());
            table.add_row([label.to_owned()].into_iter().chain(cells));
        };
        add("drafts", &|tally| tally.drafts);
        for (flaw, name) in self.checks() {
            add(&format!("- {name}"), &|tally| tally.dropped.get(&flaw).copied().unwrap_or(0));
        }
        add("kept", &|tally| tally.kept);
        add("  second answer yes", &|tally| tally.yes);
        add("  second answer no", &|tally| tally.no);
        table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        f.write_str(&table.trim_fmt())?;
        if !self.examples.is_empty() {
            f.write_str("\n\nThe first draft that each check dropped:")?;
        }
        let mut examples = self.checks().filter_map(|(flaw, name)| Some((name, self.examples.get(&flaw)?)));
        examples.try_for_each(|(name, example)| write!(f, "\n  {name}: {example}"))
    }
}
