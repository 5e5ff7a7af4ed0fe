//! Asking the questions that have no saved reply.

use std::path::Path;

use anyhow::{Result, ensure};

use super::file::{LineWriter, PredictionFile, RecordReader, Store};
use super::plan::{Plan, Task};
use super::{Evaluation, PREDICTIONS_FILE, Settings, grade, resume, score};
use crate::data::{Dataset, Record, View};

use crate::progress::Progress;
use crate::prompt::PromptStyle;
use crate::respond::{Decoding, Prompt, Responder};

/// An image's prompts go in one call unless they are more than this many batches, which bounds both
/// memory and the work that an interruption loses.
const MAX_BATCHES_PER_CALL: usize = 16;

#[derive(Clone, Debug)]
pub struct EvalOptions {
    pub style: PromptStyle,
    /// Empty asks about every view that a record has.
    pub views: Vec<View>,
    /// The control: show each record another's image, in the image view only.
    pub swap_images: bool,
    /// Decides the swap. Decoding is greedy and needs none.
    pub seed: u64,
    /// Start afresh where the folder holds an evaluation.
    pub overwrite: bool,
    /// Shown beside the progress bar.
    pub label: String,
    /// What reports call the data.
    pub data_name: String,
}

impl Default for EvalOptions {
    fn default() -> Self {
        Self {
            style: PromptStyle::default(),
            views: Vec::new(),
            swap_images: false,
            seed: 0,
            overwrite: false,
            label: "Evaluating".to_owned(),
            data_name: "the data".to_owned(),
        }
    }
}

impl EvalOptions {
    pub(super) fn decoding(&self) -> Decoding {
        self.style.decoding(0.0)
    }

    pub(super) fn wanted_views(&self) -> &[View] {
        if self.swap_images { &[View::Image] } else { &self.views }
    }

    pub(super) fn views_of(&self, record: &Record) -> Vec<View> {
        let wanted = self.wanted_views();
        record.views().into_iter().filter(|view| wanted.is_empty() || wanted.contains(view)).collect()
    }

    pub(super) fn prompts(&self, record: &Record) -> Result<Vec<Prompt>> {
        let about =
            |view| record.questions.iter().map(move |question| self.style.prompt(record, view, question));
        self.views_of(record).into_iter().flat_map(about).collect()
    }
}

/// For [`Dataset::checked`]: fails if the record has no question, or one that does not fit the model.
pub fn check_prompts(record: &Record, model: &dyn Responder, options: &EvalOptions) -> Result<()> {
    ensure!(
        !record.questions.is_empty(),
        "it has no question; add one, or make some with `samesight data pairs` or `samesight data cycles`"
    );
    options
        .prompts(record)?
        .iter()
        .try_for_each(|prompt| model.measure(prompt, &options.decoding()).map(drop))
}

/// Asks `model` every question and scores the replies. With `out` this is [`evaluate_into`];
/// without, nothing is written.
///
/// Failed calls are counted, not errors: see [`Evaluation::ensure_complete`].
pub fn evaluate(
    data: &Dataset,
    model: &dyn Responder,
    options: &EvalOptions,
    out: Option<&Path>,
) -> Result<Evaluation> {
    if let Some(dir) = out {
        return evaluate_into(data, model, options, dir, None);
    }
    let (plan, mut lines) = (Plan::new(data, model, options)?, Vec::new());
    ask(&plan, model, None, LineWriter::new(&mut lines, None)?, Progress::new(&options.label, plan.prompts))?;
    Evaluation::measure(options.label.clone(), Settings::new(Some(plan.run)), Store::Memory(lines.into()))
}

/// Saves the replies in `dir` as they come, continuing an earlier run with the same settings, then
/// writes the metrics and the report. A `judge` settles open answers that the matcher tells apart.
pub fn evaluate_into(
    data: &Dataset,
    model: &dyn Responder,
    options: &EvalOptions,
    dir: &Path,
    judge: Option<&dyn Responder>,
) -> Result<Evaluation> {
    let plan = Plan::new(data, model, options)?;
    let settings = Settings::new(Some(plan.run.clone()));
    let _lock = resume::lock(dir)?;
    let (saved, mut log) = resume::claim(dir, &plan.run, options.overwrite)?;
    if saved.len() > 0 {
        eprintln!("Continuing from the replies saved in {}", dir.display());
    }
    let progress = Progress::new(&options.label, plan.prompts);
    ask(&plan, model, Some(&saved), LineWriter::new(&mut log, Some(dir))?, progress)?;
    drop((plan, log, saved));
    score::score_into(PredictionFile::index(Store::File(dir.join(PREDICTIONS_FILE)))?, settings, dir, judge)
}

fn ask(
    plan: &Plan,
    model: &dyn Responder,
    saved: Option<&PredictionFile>,
    mut log: LineWriter,
    mut progress: Progress,
) -> Result<()> {
    let mut saved = saved.map(|file| anyhow::Ok((file, file.reader()?))).transpose()?;
    let (mut batch, mut waiting) = (Vec::<Task>::new(), 0);
    let mut tasks = plan.tasks();
    loop {
        let mut task = tasks.next().transpose()?;
        if let (Some(task), Some((file, reader))) = (&mut task, &mut saved) {
            progress.advance(drop_answered(task, file, reader)?);
            if task.prompts.is_empty() {
                continue;
            }
        }
        let full = match (batch.last(), &task) {
            (None, _) => false,
            (_, None) => true,
            (Some(last), Some(next)) if cluster(last) == cluster(next) => {
                waiting >= model.batch_size() * MAX_BATCHES_PER_CALL
            }
            _ => waiting >= model.batch_size(),
        };
        if full {
            respond(model, &mut batch, &plan.run.decoding)?;
            batch.drain(..).try_for_each(|task| log.write(task.record))?;
            log.flush()?;
            progress.advance(std::mem::take(&mut waiting));
        }
        let Some(task) = task else { return Ok(()) };
        waiting += task.prompts.len();
        batch.push(task);
    }
}

fn cluster(task: &Task) -> Option<&str> {
    task.record.predictions.first()?.cluster.as_deref()
}

/// Takes out of `task` the questions that have a saved reply, and returns how many they were.
fn drop_answered(task: &mut Task, file: &PredictionFile, reader: &mut RecordReader) -> Result<usize> {
    let Some(position) = file.position(&task.record.predictions[0].id) else { return Ok(0) };
    let (saved, all) = (reader.read(position)?, task.prompts.len());
    let questions =
        std::mem::take(&mut task.record.predictions).into_iter().zip(std::mem::take(&mut task.prompts));
    (task.record.predictions, task.prompts) =
        questions.filter(|(prediction, _)| saved.reply(prediction.slot()).is_none()).unzip();
    Ok(all - task.prompts.len())
}

/// Fills in the batch's predictions with one call.
fn respond(model: &dyn Responder, batch: &mut [Task], decoding: &Decoding) -> Result<()> {
    let prompts: Vec<Prompt> = batch.iter_mut().flat_map(|task| task.prompts.drain(..)).collect();
    let outcomes = model.respond(&prompts, decoding)?;
    ensure!(outcomes.len() == prompts.len(), "{} prompts got {} replies", prompts.len(), outcomes.len());
    for (prediction, outcome) in batch.iter_mut().flat_map(|task| &mut task.record.predictions).zip(outcomes)
    {
        match outcome {
            Ok(reply) => {
                prediction.response = Some(reply.text);
                prediction.truncated = reply.truncated;
                prediction.prompt_tokens = reply.prompt_tokens;
                prediction.reply_tokens = reply.reply_tokens;
            }
            Err(error) => prediction.error = Some(error),
        }
    }
    batch.iter_mut().for_each(|task| grade::grade(&mut task.record));
    Ok(())
}
