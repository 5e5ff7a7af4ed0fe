//! Evaluations side by side, on the questions that they share.

mod changes;
mod scores;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Serialize;

pub use self::changes::{Change, Changes};
use self::scores::Totals;
pub use self::scores::{Compared, Scores, Spread};
use super::file::RecordReader;
use super::metrics::by_name;
use super::observe::Observations;
use super::settings::FORMAT_VERSION;
use super::tally::ByCategory;
use super::{Answered, Estimate, Evaluation, Prediction};

/// The runs of one condition, such as a method trained with several seeds.
pub struct Condition<'a> {
    pub name: String,
    pub runs: Vec<&'a Evaluation>,
}

#[derive(Serialize)]
pub struct Comparison {
    format_version: u32,
    /// The replies per run that were compared.
    pub shared_replies: usize,
    /// Some of the labels were written by a model and reviewed by no person.
    pub model_labelled: bool,
    /// Settings that differ, questions that were left out, and each run's own caveats.
    pub caveats: Vec<String>,
    /// The baseline first.
    pub conditions: Vec<ConditionResult>,
}

#[derive(Serialize)]
pub struct ConditionResult {
    pub name: String,
    pub runs: Vec<String>,
    pub metrics: Scores,
    pub categories: BTreeMap<String, Scores>,
    /// From the baseline's first run to this condition's first; none for the baseline.
    #[serde(flatten)]
    pub changes: Option<Changes>,
}

impl ConditionResult {
    /// The overall metric with this name minus the baseline's, with its paired interval.
    pub fn difference(&self, name: &str) -> Option<Estimate> {
        by_name(&self.metrics, name)?.difference
    }
}

/// Compares named evaluations with the first.
pub fn compare(runs: &[(&str, &Evaluation)]) -> Result<Comparison> {
    let alone = |&(name, run): &(&str, _)| Condition { name: name.to_owned(), runs: vec![run] };
    compare_conditions(&runs.iter().map(alone).collect::<Vec<_>>())
}

/// Compares conditions with the first, each by the mean over its runs.
pub fn compare_conditions(conditions: &[Condition]) -> Result<Comparison> {
    ensure!(
        !conditions.is_empty() && conditions.iter().all(|condition| !condition.runs.is_empty()),
        "there is nothing to compare"
    );
    let runs: Vec<&Evaluation> = conditions.iter().flat_map(|condition| condition.runs.clone()).collect();
    let mut readers = runs.iter().map(|run| run.file.reader()).collect::<Result<Vec<_>>>()?;
    // Each condition's place in `runs`.
    let mut end = 0;
    let spans: Vec<_> = (conditions.iter().map(|condition| condition.runs.len()))
        .map(|count| {
            end += count;
            end - count..end
        })
        .collect();

    let mut totals = vec![ByCategory::<Totals>::default(); conditions.len()];
    let mut changes = vec![Changes::new(conditions.len() - 1); conditions.len()];
    let mut shared_replies = 0;
    for (cluster, positions) in runs[0].file.clusters().enumerate() {
        for position in positions {
            let Some(records) = read_shared(&runs, &mut readers, position)? else { continue };
            shared_replies += records[0].predictions.len();
            let observed: Vec<_> = records.iter().map(Observations::of).collect();
            for (index, span) in spans.iter().enumerate() {
                let baseline = if index == 0 { &[] } else { &observed[spans[0].clone()] };
                totals[index]
                    .of(&records[0])
                    .for_each(|sums| sums.add(cluster, baseline, &observed[span.clone()]));
                if index > 0 {
                    changes[index].add(&records[0], &records[span.start]);
                }
            }
        }
    }
    ensure!(
        shared_replies > 0,
        "the evaluations have no question in common (the same id, wording, view and image); evaluate the same data"
    );

    let results = conditions.iter().zip(totals).zip(changes).enumerate();
    let conditions = results.map(|(index, ((condition, totals), changes))| ConditionResult {
        name: condition.name.clone(),
        runs: condition.runs.iter().map(|run| run.name.clone()).collect(),
        metrics: totals.overall.scores(),
        categories: totals.categories.into_iter().map(|(name, totals)| (name, totals.scores())).collect(),
        changes: (index > 0).then_some(changes),
    });
    Ok(Comparison {
        format_version: FORMAT_VERSION,
        shared_replies,
        model_labelled: runs.iter().any(|run| run.metrics.counts.model_labelled > 0),
        caveats: caveats(&runs, shared_replies),
        conditions: conditions.collect(),
    })
}

/// The first run's record at `position` as each run answered it, cut to the replies that all have.
fn read_shared(
    runs: &[&Evaluation],
    readers: &mut [RecordReader],
    position: usize,
) -> Result<Option<Vec<Answered>>> {
    let mut records = vec![readers[0].read(position)?];
    for (run, reader) in runs.iter().zip(readers).skip(1) {
        let Some(position) = run.file.position(&records[0].predictions[0].id) else { return Ok(None) };
        records.push(reader.read(position)?);
    }
    let in_all = |ours: &&Prediction| {
        records
            .iter()
            .all(|record| record.reply(ours.slot()).is_some_and(|theirs| same_question(ours, theirs)))
    };
    let shared: Vec<_> = records[0].replies().filter(in_all).map(Prediction::slot).collect();
    for record in &mut records {
        record.predictions.retain(|prediction| shared.binary_search(&prediction.slot()).is_ok());
    }
    Ok((!shared.is_empty()).then_some(records))
}

/// Ids default to line numbers and questions repeat, so the images must match too where known.
fn same_question(ours: &Prediction, theirs: &Prediction) -> bool {
    let clusters = ours.cluster.as_ref().zip(theirs.cluster.as_ref());
    ours.question == theirs.question && ours.choices == theirs.choices && clusters.is_none_or(|(a, b)| a == b)
}

fn caveats(runs: &[&Evaluation], shared_replies: usize) -> Vec<String> {
    let mut caveats = Vec::new();
    let left_out: Vec<_> = (runs.iter().filter(|run| run.metrics.counts.replies > shared_replies))
        .map(|run| format!("{} has {}", run.name, run.metrics.counts.replies))
        .collect();
    if !left_out.is_empty() {
        caveats.push(format!(
            "Only the {shared_replies} replies that all runs share count; {}.",
            left_out.join(", ")
        ));
    }
    for run in &runs[1..] {
        let differences = runs[0].settings.differences(&run.settings);
        if !differences.is_empty() {
            caveats.push(format!(
                "{} differs from {} in {}.",
                run.name,
                runs[0].name,
                differences.join("; ")
            ));
        }
    }
    let own: Vec<_> = runs.iter().map(|run| run.caveats()).collect();
    let common = |caveat: &&String| own.iter().all(|caveats| caveats.contains(caveat));
    caveats.extend(own[0].iter().filter(common).cloned());
    for (run, own) in runs.iter().zip(&own) {
        caveats.extend(
            own.iter().filter(|caveat| !common(caveat)).map(|caveat| format!("{}: {caveat}", run.name)),
        );
    }
    caveats
}
