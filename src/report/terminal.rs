//! Results as text. Each function's text ends in a newline.

use std::path::Path;

use comfy_table::{CellAlignment, TableComponent, presets};

use super::tables::{self, Cell, Table};
use super::wording;
use crate::data::{ImageSource, RelativePaths, View};
use crate::eval::{Case, CaseKind, Change, Comparison, Evaluation, Prediction};

const MAX_CATEGORY_ROWS: usize = 20;
const LABEL_CHARS: usize = 40;
const QUOTE_CHARS: usize = 160;

/// The metrics, the categories and the caveats.
pub fn evaluation_text(evaluation: &Evaluation) -> String {
    let heading = format!(
        "{}\n{}\n",
        printable(&tables::evaluation_title(evaluation)),
        tables::evaluation_size(evaluation)
    );
    let mut categories = tables::evaluation_categories(evaluation);
    let mut notes = evaluation.caveats();
    if categories.rows.len() > MAX_CATEGORY_ROWS {
        notes.push(format!("The report has all {} categories.", categories.rows.len()));
        categories.rows.truncate(MAX_CATEGORY_ROWS);
    }
    // With their intervals, the columns would not fit a terminal.
    categories.rows.iter_mut().flat_map(|row| &mut row.cells).for_each(|cell| cell.note.clear());
    paragraphs([
        heading,
        tables::contradictions(evaluation).map(|headline| headline + "\n").unwrap_or_default(),
        table(&tables::evaluation_metrics(evaluation)),
        table(&categories),
        note_lines(&notes),
    ])
}

/// Every metric for two conditions, or the headline ones for more; then what changed, and the caveats.
pub fn comparison_text(comparison: &Comparison) -> String {
    let scores = match &comparison.conditions[..] {
        [_, other] => tables::change_metrics(comparison, other),
        _ => tables::overview(comparison),
    };
    let changes = comparison.conditions.iter().filter_map(|condition| {
        let (changes, name) = (condition.changes.as_ref()?, printable(&condition.name));
        let which = if condition.runs.len() > 1 { ", first run" } else { "" };
        Some(format!("{name}{which}: {} fixed, {} broke\n", changes.fixed.total(), changes.broke.total()))
    });
    let heading = printable(&tables::comparison_size(comparison)) + "\n";
    paragraphs([heading, table(&scores), changes.collect(), note_lines(&comparison.caveats)])
}

/// One case's questions, with the replies before and after.
pub fn change_text(Change { before, after }: &Change) -> String {
    let verdict = |case: &Case| wording::verdict(case.verdict, case.kind);
    let first = &before.replies[0];
    let subject = match before.images.first() {
        _ if before.kind != CaseKind::Views && first.view == View::Text => "its text view".to_owned(),
        // Saved paths lead from the evaluation's folder, by way of `..`.
        Some(image @ ImageSource::File(path)) => RelativePaths::new(Path::new("."))
            .and_then(|mut here| here.spell(path))
            .unwrap_or_else(|_| image.to_string()),
        Some(image) => image.to_string(),
        None => "its image".to_owned(),
    };
    let mut text =
        printable(&format!("{} → {} in {} ({subject})", verdict(before), verdict(after), first.id)) + "\n";
    for (old, new) in before.replies.iter().zip(&after.replies) {
        let view = match (before.kind, old.view) {
            (CaseKind::Views, View::Image) => "From the image: ",
            (CaseKind::Views, View::Text) => "From the text: ",
            _ => "",
        };
        text += &format!(
            "  {view}{}\n    before: {}\n    after:  {}\n",
            quote(&old.question),
            reply(old),
            reply(new)
        );
    }
    text
}

fn reply(prediction: &Prediction) -> String {
    let response = prediction.response.as_deref().unwrap_or_default();
    let is_plain = |answer: &str| answer.eq_ignore_ascii_case(response.trim().trim_end_matches('.'));
    let reading = match &prediction.answer {
        None => " (unparsed)".to_owned(),
        Some(answer) if is_plain(answer) => String::new(),
        Some(answer) => format!(" (read as {})", quote(answer)),
    };
    let mark = prediction.correct.map_or("", |correct| if correct { "✓ " } else { "✗ " });
    format!("{mark}{}{reading}", quote(response))
}

fn quote(text: &str) -> String {
    printable(&wording::abridge(text.trim(), QUOTE_CHARS))
}

/// Data and replies must not move the cursor or recolour the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn note_lines(notes: &[String]) -> String {
    notes.iter().map(|note| format!("Note: {}\n", printable(note))).collect()
}

fn paragraphs<const N: usize>(parts: [String; N]) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn table(table: &Table) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let label = |text: &str| printable(&wording::abridge(text, LABEL_CHARS));
    let note_width =
        |column: usize| table.rows.iter().map(|row| row.cells[column].note.chars().count()).max();
    let note_widths: Vec<_> = (0..table.header.len() - 1).filter_map(note_width).collect();
    // Padding the notes keeps the values of a right-aligned column under each other.
    let cell = |(cell, &width): (&Cell, &usize)| match width {
        0 => label(&cell.text),
        _ => format!("{} {:>width$}", cell.text, cell.note),
    };
    let mut drawn = comfy_table::Table::new();
    drawn.load_preset(presets::NOTHING).set_style(TableComponent::HeaderLines, '─');
    drawn.set_style(TableComponent::MiddleHeaderIntersections, '─');
    drawn.set_header(table.header.iter().map(|title| label(title)));
    for row in &table.rows {
        drawn.add_row([label(&row.label)].into_iter().chain(row.cells.iter().zip(&note_widths).map(cell)));
    }
    for (index, column) in drawn.column_iter_mut().enumerate() {
        column.set_padding((u16::from(index > 0), 0));
        column.set_cell_alignment(if index == 0 { CellAlignment::Left } else { CellAlignment::Right });
    }
    drawn.lines().map(|line| format!("{}\n", line.trim_end())).collect()
}
