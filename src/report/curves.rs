//! The numbers in `log.jsonl`, as lines to draw.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Map, Value};

/// Longer series are averaged down to this.
const MAX_POINTS: usize = 400;
/// Shorter series are drawn as they are, with a dot per point.
const MIN_POINTS_TO_SMOOTH: usize = 20;

/// One field against the step. Coordinates run from 0 to 100, with y downwards as in SVG.
#[derive(Serialize)]
pub(super) struct Curve {
    name: String,
    points: Vec<(f32, f32)>,
    /// A moving average, where there are enough points.
    trend: Vec<(f32, f32)>,
    last: String,
    low: String,
    high: String,
    first_step: f64,
    last_step: f64,
}

type Series = Vec<(f64, f64)>;

/// A curve for every numeric field: the reward, then validation, then the others as logged.
pub(super) fn read(log: &Path) -> Result<Vec<Curve>> {
    let file = File::open(log).with_context(|| format!("cannot read {}", log.display()))?;
    let mut fields = Vec::new();
    for (index, line) in BufReader::new(file).lines().enumerate() {
        let place = || format!("{}, row {}", log.display(), index + 1);
        let mut entry: Map<String, Value> = serde_json::from_str(&line?).with_context(place)?;
        let step = entry.shift_remove("step").and_then(|step| step.as_f64());
        let step = step.context("it has no `step`").with_context(place)?;
        entry.iter().for_each(|(name, value)| collect(&mut fields, name, step, value));
    }
    fields.sort_by_key(|(name, _)| {
        (name != "reward", !name.starts_with("validation"), name.ends_with("seconds"))
    });
    Ok(fields.into_iter().map(|(name, series)| curve(&name, &series)).collect())
}

fn collect(fields: &mut Vec<(String, Series)>, name: &str, step: f64, value: &Value) {
    // An estimate is drawn by its value alone.
    let value = value.get("value").unwrap_or(value);
    if let Some(number) = value.as_f64() {
        match fields.iter_mut().find(|(known, _)| known == name) {
            Some((_, series)) => series.push((step, number)),
            None => fields.push((name.to_owned(), vec![(step, number)])),
        }
    }
    for (part, value) in value.as_object().into_iter().flatten() {
        collect(fields, &format!("{name}: {part}"), step, value);
    }
}

fn mean(points: &[(f64, f64)]) -> (f64, f64) {
    let (x, y) = points.iter().fold((0.0, 0.0), |sum, point| (sum.0 + point.0, sum.1 + point.1));
    (x / points.len() as f64, y / points.len() as f64)
}

fn curve(name: &str, series: &[(f64, f64)]) -> Curve {
    let ((first_step, _), (last_step, last)) = (series[0], series[series.len() - 1]);
    let points: Series = series.chunks(series.len().div_ceil(MAX_POINTS)).map(mean).collect();
    let reach = points.len().div_ceil(MIN_POINTS_TO_SMOOTH);
    let around = |index: usize| &points[index.saturating_sub(reach)..points.len().min(index + reach + 1)];
    let smoothed = if points.len() < MIN_POINTS_TO_SMOOTH { 0 } else { points.len() };
    let trend: Series = (0..smoothed).map(|index| (points[index].0, mean(around(index)).1)).collect();

    let values = || points.iter().map(|point| point.1);
    let (low, high) = (values().fold(f64::INFINITY, f64::min), values().fold(f64::NEG_INFINITY, f64::max));
    let scale = |value: f64, from: f64, to: f64| {
        // Averaging leaves residue on a constant, which must not fill the chart.
        if to - from > 1e-9 * to.abs() { (100.0 * (value - from) / (to - from)) as f32 } else { 50.0 }
    };
    let place =
        |&(step, value): &(f64, f64)| (scale(step, first_step, last_step), 100.0 - scale(value, low, high));
    Curve {
        name: name.replace('_', " "),
        points: points.iter().map(place).collect(),
        trend: trend.iter().map(place).collect(),
        last: number(last),
        low: number(low),
        high: number(high),
        first_step,
        last_step,
    }
}

/// About three significant digits.
fn number(value: f64) -> String {
    match value.abs() {
        size if size >= 100.0 || value.fract() == 0.0 => format!("{value:.0}"),
        1.0.. => format!("{value:.2}"),
        0.01.. => format!("{value:.3}"),
        _ => format!("{value:.1e}"),
    }
}
