//! A comparison for spreadsheets: a row per condition, category and metric.

use anyhow::Result;
use serde::Serialize;

use crate::eval::{Comparison, Estimate};

#[derive(Serialize)]
struct Row {
    condition: String,
    runs: usize,
    /// Empty for the overall score.
    category: String,
    metric: String,
    value: f64,
    low: f64,
    high: f64,
    n: usize,
    sd: Option<f64>,
    min: Option<f64>,
    max: Option<f64>,
    difference: Option<f64>,
    difference_low: Option<f64>,
    difference_high: Option<f64>,
    model_labelled: bool,
}

pub fn comparison_csv(comparison: &Comparison) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for condition in &comparison.conditions {
        let categories = condition.categories.iter().map(|(name, scores)| (name.as_str(), scores));
        for (category, scores) in [("", &condition.metrics)].into_iter().chain(categories) {
            for (metric, score) in scores {
                let Estimate { value, low, high, n } = score.estimate;
                writer.serialize(Row {
                    condition: as_text(&condition.name),
                    runs: condition.runs.len(),
                    category: as_text(category),
                    metric: metric.to_string(),
                    value,
                    low,
                    high,
                    n,
                    sd: score.spread.map(|spread| spread.sd),
                    min: score.spread.map(|spread| spread.min),
                    max: score.spread.map(|spread| spread.max),
                    difference: score.difference.map(|difference| difference.value),
                    difference_low: score.difference.map(|difference| difference.low),
                    difference_high: score.difference.map(|difference| difference.high),
                    model_labelled: comparison.model_labelled && metric.uses_labels(),
                })?;
            }
        }
    }
    Ok(writer.into_inner()?)
}

/// Puts an apostrophe before anything that a spreadsheet would run as a formula. Spreadsheets in
/// some locales split on semicolons or tabs, so what follows those is a cell too.
fn as_text(cell: &str) -> String {
    let guard = |part: &str| {
        let is_formula = part
            .trim_start_matches(|c: char| c.is_whitespace() || c == '"')
            .starts_with(['=', '+', '-', '@']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    cell.split_inclusive([';', '\t', '\r', '\n']).map(guard).collect()
}

#[cfg(test)]
mod tests {
    use super::as_text;

    #[test]
    fn formulas_stay_text() {
        assert_eq!(as_text("=SUM(A1)"), "'=SUM(A1)");
        assert_eq!(as_text(" @x;-1\t+2"), "' @x;'-1\t'+2");
        assert_eq!(as_text("lr=1e-4"), "lr=1e-4");
    }
}
