//! The records that a run trains on: the user's own, or cycles made from them.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use rand::seq::SliceRandom;

use super::methods::Method;
use super::order::Order;
use super::step::asks;
use super::validation::{self, Validation};
use super::{MethodName, TrainOptions};
use crate::data::{DataOptions, Dataset, Record, Relation};
use crate::eval;
use crate::generate::cycles::{CycleOptions, Maker};
use crate::generate::describe::{DescribeOptions, describe};
use crate::local::{LocalModel, LocalOptions};
use crate::respond::Responder;
use crate::seed;

/// Makes the cycles of a run that was given plain records, and keeps them in the run's folder.
struct Workshop<'a> {
    options: &'a TrainOptions,
    writer: Option<Box<dyn Responder + Sync>>,
    folder: PathBuf,
}

impl Workshop<'_> {
    fn maker<'a>(&'a self, policy: &'a LocalModel, round: usize) -> Maker<'a> {
        let (options, writer) = (self.options, self.writer.as_deref());
        let seed = seed::derive(options.seed, "cycles", &[round as u64]);
        Maker { model: policy, writer, options: &options.cycles, style: &options.style, seed }
    }

    /// `data` with a text view for every image, written by the writer or else by the policy.
    fn described(&self, data: Dataset, policy: &LocalModel, name: &str) -> Result<Dataset> {
        let options = DescribeOptions::default();
        if !data.iter().any(|record| record.is_ok_and(|record| options.applies_to(&record))) {
            return Ok(data);
        }
        let path = self.folder.join(format!("{name}-described.jsonl"));
        eprintln!("{}", describe(&data, self.writer.as_deref().unwrap_or(policy), &options, &path, true)?);
        Dataset::open(&DataOptions::new(path), &[])
    }

    /// `None` where no question passed the filters.
    fn cycles(
        &self,
        data: &Dataset,
        policy: &LocalModel,
        name: &str,
        round: usize,
    ) -> Result<Option<Dataset>> {
        let path = self.folder.join(format!("{name}.jsonl"));
        let counts = self.maker(policy, round).make(data, &path, true)?;
        eprintln!("{counts}");
        (counts.cycles > 0).then(|| Dataset::open(&DataOptions::new(path), &[])).transpose()
    }
}

pub struct Supply<'a> {
    options: &'a TrainOptions,
    method: &'a dyn Method,
    workshop: Option<Workshop<'a>>,
    source: Dataset,
    order: Option<Order>,
}

impl<'a> Supply<'a> {
    /// Checks every record of `data` against the method and the model's context, and writes nothing.
    pub fn new(
        data: &Dataset,
        method: &'a dyn Method,
        policy: &LocalModel,
        (options, local): (&'a TrainOptions, &LocalOptions),
        folder: PathBuf,
    ) -> Result<Self> {
        let mut workshop = None;
        let source = if options.method == MethodName::Cycle && data.get(0)?.relation != Relation::Cycle {
            let writer = options.cycles.open_writer(policy.model.image_size(), local)?;
            let workshop = workshop.insert(Workshop { options, writer, folder });
            data.checked(|record| workshop.maker(policy, 0).check(record))?
        } else {
            let making = CycleOptions { backward: Vec::new(), ..options.cycles.clone() };
            ensure!(
                options.refresh_every.is_none() && making == CycleOptions::default(),
                "the data holds finished cycles, so options for making them would do nothing; give the plain records instead"
            );
            data.checked(|record| check(record, method, policy, options))?
        };
        Ok(Self { options, method, workshop, source, order: None })
    }

    /// The validation records, if any, checked and taken out of those to train on.
    pub fn hold_out(&mut self, reading: &DataOptions, policy: &LocalModel) -> Result<Option<Dataset>> {
        let held_out;
        (self.source, held_out) = validation::split(&self.source, reading, self.options)?;
        let asking = validation::asking(self.options);
        let check = |record: &Record| match &self.workshop {
            Some(workshop) if record.relation != Relation::Cycle => workshop.maker(policy, 0).check(record),
            _ => eval::check_prompts(record, policy, &asking),
        };
        held_out.map(|held_out| held_out.checked(check)).transpose()
    }

    pub fn validation(&self, mut held_out: Dataset, policy: &LocalModel) -> Result<Option<Validation>> {
        let are_cycles = held_out.get(0)?.relation == Relation::Cycle;
        let mut cycles = (are_cycles && self.options.method == MethodName::Cycle).then(|| held_out.clone());
        if let Some(workshop) = &self.workshop
            && !are_cycles
        {
            held_out = workshop.described(held_out, policy, "validation")?;
            cycles = workshop.cycles(&held_out, policy, "validation", 0)?;
        }
        let has_questions =
            held_out.iter().all(|record| record.is_ok_and(|record| !record.questions.is_empty()));
        let reported = if has_questions { Some(held_out) } else { cycles.clone() };
        if reported.is_none() {
            eprintln!("The held-out images gave no cycle, so this run has no validation.");
        }
        reported.map(|reported| Validation::new(reported, cycles, self.options)).transpose()
    }

    /// Starts a new round of records where one is due before `step`, counted from 1.
    pub fn prepare(&mut self, step: usize, policy: &LocalModel) -> Result<()> {
        let period = self.options.refresh_every.unwrap_or(self.options.steps).min(self.options.steps);
        if (step - 1).is_multiple_of(period)
            && let Some(records) = self.records_for((step - 1) / period, period, policy)?
        {
            let seed = seed::derive(self.options.seed, "round", &[step as u64]);
            let mut order = Order::new(records.clone(), self.options.disagree_share, seed);
            // Views that no longer disagree are the goal, and no reason to end a run under way.
            if let Some(unmet) = order.as_ref().err().filter(|_| step > 1) {
                eprintln!("{unmet}; this round takes the records as they come.");
                order = Order::new(records, None, seed);
            }
            self.order = Some(order?);
        }
        Ok(())
    }

    pub fn batch(&mut self) -> Result<Vec<Record>> {
        let Some(order) = &mut self.order else {
            anyhow::bail!(
                "no cycle is left for the chosen paths and filters; give more data or a stronger --writer, or pass --no-filter"
            );
        };
        order.batch(self.options.batch)
    }

    /// `None` where nothing is left to ask; the run then goes on with the round before.
    fn records_for(&self, round: usize, steps: usize, policy: &LocalModel) -> Result<Option<Dataset>> {
        let records = match &self.workshop {
            Some(workshop) => self.made_for(workshop, round, steps, policy)?,
            None => Some(self.source.clone()),
        };
        let Some(records) = records else { return Ok(None) };
        let is_asked = |&index: &usize| {
            records.get(index).is_ok_and(|record| !asks(&record, self.method, self.options).is_empty())
        };
        let asked: Vec<usize> = (0..records.len()).filter(is_asked).collect();
        Ok((!asked.is_empty()).then(|| records.select(&asked)))
    }

    /// Cycles are made from only as many records as the round's steps can use.
    fn made_for(
        &self,
        workshop: &Workshop,
        round: usize,
        steps: usize,
        policy: &LocalModel,
    ) -> Result<Option<Dataset>> {
        let mut indices: Vec<usize> = (0..self.source.len()).collect();
        indices.shuffle(&mut seed::rng(self.options.seed, "cycle sources", &[]));
        let count = indices.len().min(steps * self.options.batch);
        let mut indices: Vec<usize> =
            indices.iter().copied().cycle().skip(round * count % indices.len()).take(count).collect();
        // In the data's order, records about one image are neighbours and share their work.
        indices.sort_unstable();

        let name = format!("step-{}", round * steps);
        let described = workshop.described(self.source.select(&indices), policy, &name)?;
        workshop.cycles(&described, policy, &name, round)
    }
}

fn check(record: &Record, method: &dyn Method, policy: &LocalModel, options: &TrainOptions) -> Result<()> {
    ensure!(
        !record.questions.is_empty(),
        "it has no question; make some with `samesight data pairs`, or use --method cycle"
    );
    method.check(record)?;
    let asks = asks(record, method, options);
    // An ablation is meant to leave some cycles out.
    ensure!(
        !asks.is_empty() || record.relation == Relation::Cycle,
        "it has none of the views that this run trains on"
    );
    asks.iter().try_for_each(|ask| {
        let prompt = options.style.prompt(record, ask.view, &record.questions[ask.question])?;
        policy.measure(&prompt, &options.style.decoding(0.0)).map(drop)
    })
}
