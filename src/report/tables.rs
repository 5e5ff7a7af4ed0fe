//! The tables that the terminal and the pages both show.

use std::collections::BTreeMap;

use serde::Serialize;

use super::wording::{self, count, interval, percent, points};
use crate::eval::{Compared, Comparison, ConditionResult, Estimate, Evaluation, Metric};

#[derive(Serialize)]
pub(super) struct Table {
    /// The first is over the rows' labels.
    pub header: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub(super) struct Row {
    pub label: String,
    pub meaning: &'static str,
    pub cells: Vec<Cell>,
}

#[derive(Default, Serialize)]
pub(super) struct Cell {
    pub text: String,
    /// The interval or the spread.
    pub note: String,
    pub tone: Option<Tone>,
    /// Drawn on a page.
    pub bar: Option<Estimate>,
}

/// The direction of a change whose interval leaves out zero.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Tone {
    Better,
    Worse,
}

/// A headline figure.
#[derive(Serialize)]
pub(super) struct Tile {
    title: String,
    meaning: &'static str,
    before: Option<String>,
    value: Cell,
    change: Option<Cell>,
}

impl Cell {
    fn plain(text: impl ToString) -> Self {
        Self { text: text.to_string(), ..Self::default() }
    }

    fn estimate(estimate: &Estimate) -> Self {
        Self {
            text: percent(estimate.value),
            note: interval(estimate, percent),
            tone: None,
            bar: Some(*estimate),
        }
    }

    fn score(score: &Compared) -> Self {
        let note = score.spread.map_or_else(String::new, |spread| format!("± {}", percent(spread.sd)));
        Self { note, ..Self::estimate(&score.estimate) }
    }

    fn change(metric: &Metric, score: &Compared) -> Self {
        let Some(change) = &score.difference else { return Self::default() };
        let better = (change.value < 0.0) == metric.lower_is_better();
        let tone = (change.low > 0.0 || change.high < 0.0).then_some(if better {
            Tone::Better
        } else {
            Tone::Worse
        });
        Self { text: points(change.value), note: interval(change, points), tone, bar: None }
    }
}

fn has_both_views<T>(scores: &BTreeMap<Metric, T>) -> bool {
    scores.contains_key(&Metric::ImageAccuracy) && scores.contains_key(&Metric::TextAccuracy)
}

/// Every metric but a lone view's accuracy, which is the accuracy.
fn listed<T>(scores: &BTreeMap<Metric, T>) -> impl Iterator<Item = (&Metric, &T)> {
    let by_view = has_both_views(scores);
    scores
        .iter()
        .filter(move |(metric, _)| by_view || !matches!(metric, Metric::ImageAccuracy | Metric::TextAccuracy))
}

/// The few metrics that sum a run up.
fn headline<T>(scores: &BTreeMap<Metric, T>) -> impl Iterator<Item = (&Metric, &T)> {
    listed(scores).filter(|(metric, _)| match metric {
        Metric::RobustAccuracy | Metric::LogicalConsistency | Metric::ConsistencyRatio => true,
        Metric::ImageAccuracy | Metric::TextAccuracy | Metric::Official(_) => true,
        Metric::Accuracy => !has_both_views(scores),
        Metric::ContradictionRate | Metric::JudgedPairs => !scores.contains_key(&Metric::LogicalConsistency),
        _ => false,
    })
}

fn metric_row(metric: &Metric, model_labelled: bool, cells: Vec<Cell>) -> Row {
    Row { label: wording::title(metric, model_labelled), meaning: wording::describe(metric).1, cells }
}

fn is_model_labelled(evaluation: &Evaluation) -> bool {
    evaluation.metrics.counts.model_labelled > 0
}

pub(super) fn evaluation_title(evaluation: &Evaluation) -> String {
    match &evaluation.settings.run {
        Some(run) => format!("{} on {}", run.model.name, run.data.name),
        None => evaluation.settings.scored_from.clone().unwrap_or_else(|| evaluation.name.clone()),
    }
}

pub(super) fn evaluation_size(evaluation: &Evaluation) -> String {
    let counts = &evaluation.metrics.counts;
    let mut size = format!(
        "{} about {}",
        count(counts.replies, "reply", "replies"),
        count(counts.records, "record", "records")
    );
    if counts.prompt_tokens + counts.reply_tokens > 0 {
        size += &format!("; {} prompt and {} reply tokens", counts.prompt_tokens, counts.reply_tokens);
    }
    size
}

/// The finding in a sentence, where there are no labels and so the contradiction rate is the headline.
pub(super) fn contradictions(evaluation: &Evaluation) -> Option<String> {
    let (_, rate) =
        headline(&evaluation.metrics.overall).find(|(metric, _)| **metric == Metric::ContradictionRate)?;
    Some(format!(
        "The model contradicts itself on {}% {} of {}.",
        percent(rate.value),
        interval(rate, percent),
        count(rate.n, "judged pair", "judged pairs")
    ))
}

pub(super) fn evaluation_tiles(evaluation: &Evaluation) -> Vec<Tile> {
    let tile = |(metric, estimate)| Tile {
        title: wording::title(metric, is_model_labelled(evaluation)),
        meaning: wording::describe(metric).1,
        before: None,
        value: Cell::estimate(estimate),
        change: None,
    };
    headline(&evaluation.metrics.overall).map(tile).collect()
}

pub(super) fn evaluation_metrics(evaluation: &Evaluation) -> Table {
    let row = |(metric, estimate): (_, &Estimate)| {
        metric_row(
            metric,
            is_model_labelled(evaluation),
            vec![Cell::estimate(estimate), Cell::plain(estimate.n)],
        )
    };
    Table {
        header: ["Metric", "% [95% interval]", "n"].map(String::from).into(),
        rows: listed(&evaluation.metrics.overall).map(row).collect(),
    }
}

pub(super) fn evaluation_categories(evaluation: &Evaluation) -> Table {
    let metrics = &evaluation.metrics;
    let columns: Vec<_> = headline(&metrics.overall).map(|(metric, _)| metric).collect();
    let titles = columns.iter().map(|metric| wording::title(metric, is_model_labelled(evaluation)));
    let rows = metrics.categories.iter().map(|(name, estimates)| {
        let cells =
            columns.iter().map(|metric| estimates.get(metric).map(Cell::estimate).unwrap_or_default());
        let replies = estimates.get(&Metric::Unparsed).map_or(0, |estimate| estimate.n);
        Row { label: name.clone(), meaning: "", cells: cells.chain([Cell::plain(replies)]).collect() }
    });
    Table {
        header: ["Category".to_owned()].into_iter().chain(titles).chain(["Replies".to_owned()]).collect(),
        rows: rows.collect(),
    }
}

/// The name, with the number of runs if there are several.
pub(super) fn condition_title(condition: &ConditionResult) -> String {
    match condition.runs.len() {
        1 => condition.name.clone(),
        runs => format!("{} ({runs} runs)", condition.name),
    }
}

pub(super) fn comparison_size(comparison: &Comparison) -> String {
    let seeds = comparison.conditions.iter().any(|condition| condition.runs.len() > 1);
    format!(
        "{} in common. Scores are in %, and changes from {} in points, with paired 95% intervals.{}",
        count(comparison.shared_replies, "reply", "replies"),
        comparison.conditions[0].name,
        if seeds { " ± is the standard deviation between runs." } else { "" }
    )
}

pub(super) fn change_tiles(comparison: &Comparison, condition: &ConditionResult) -> Vec<Tile> {
    let tile = |(metric, score)| Tile {
        title: wording::title(metric, comparison.model_labelled),
        meaning: wording::describe(metric).1,
        before: comparison.conditions[0].metrics.get(metric).map(|before| percent(before.estimate.value)),
        value: Cell::score(score),
        change: Some(Cell::change(metric, score)),
    };
    headline(&condition.metrics).map(tile).collect()
}

/// Every metric of one condition beside the baseline's.
pub(super) fn change_metrics(comparison: &Comparison, condition: &ConditionResult) -> Table {
    let baseline = &comparison.conditions[0];
    let row = |(metric, score): (_, &Compared)| {
        let before = baseline.metrics.get(metric).map(Cell::score).unwrap_or_default();
        let cells =
            vec![before, Cell::score(score), Cell::change(metric, score), Cell::plain(score.estimate.n)];
        metric_row(metric, comparison.model_labelled, cells)
    };
    Table {
        header: vec![
            "Metric".into(),
            condition_title(baseline),
            condition_title(condition),
            "Change".into(),
            "n".into(),
        ],
        rows: listed(&condition.metrics).map(row).collect(),
    }
}

pub(super) fn change_categories(comparison: &Comparison, condition: &ConditionResult) -> Table {
    let columns: Vec<_> = headline(&condition.metrics).map(|(metric, _)| metric).collect();
    let titles = columns.iter().map(|metric| wording::title(metric, comparison.model_labelled));
    let rows = condition.categories.iter().map(|(name, scores)| {
        let cell = |&metric| scores.get(metric).map(|score| Cell::change(metric, score)).unwrap_or_default();
        Row { label: name.clone(), meaning: "", cells: columns.iter().map(cell).collect() }
    });
    Table { header: ["Category".to_owned()].into_iter().chain(titles).collect(), rows: rows.collect() }
}

/// The headline metrics, with a row for each condition under each.
pub(super) fn overview(comparison: &Comparison) -> Table {
    let mut rows = Vec::new();
    for (metric, _) in headline(&comparison.conditions[0].metrics) {
        let scores = comparison.conditions.iter().filter_map(|each| Some((each, each.metrics.get(metric)?)));
        for (index, (condition, score)) in scores.enumerate() {
            let name = Cell::plain(condition_title(condition));
            let cells = vec![name, Cell::score(score), Cell::change(metric, score)];
            rows.push(match index {
                0 => metric_row(metric, comparison.model_labelled, cells),
                _ => Row { label: String::new(), meaning: "", cells },
            });
        }
    }
    Table { header: ["Metric", "Run", "%", "Change"].map(String::from).into(), rows }
}
