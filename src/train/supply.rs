//! The records that a run trains on: the user's own, or cycles made from them.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::methods::Method;
use super::order::Order;
use super::rollouts::asks;
use super::validation::{self, Validation};
use super::workshop::Workshop;
use super::{MethodName, TrainOptions};
use crate::data::{DataOptions, Dataset, Record, Relation};
use crate::eval;
use crate::generate::cycles::CycleOptions;
use crate::local::{LocalModel, LocalOptions};
use crate::respond::Responder;
use crate::seed;

pub const NO_CYCLE: &str = "no cycle is left for the chosen paths and filters; give more data or a stronger --writer, or pass --no-filter";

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
    ) -> Result<Self> {
        let mut workshop = None;
        let source = if options.method == MethodName::Cycle && data.get(0)?.relation != Relation::Cycle {
            let writer = options.cycles.open_writer(policy.model.image_size(), local)?;
            let workshop = workshop.insert(Workshop { options, writer, folder: PathBuf::new() });
            data.checked(|record| workshop.check(record, policy))?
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
            Some(workshop) if record.relation != Relation::Cycle => workshop.check(record, policy),
            _ => eval::check_prompts(record, policy, &asking),
        };
        held_out.map(|held_out| held_out.checked(check)).transpose()
    }

    /// `held_out` with the text views that the run gave it, and its cycles if the method has any.
    pub fn with_cycles(&self, held_out: Dataset, policy: &LocalModel) -> Result<(Dataset, Option<Dataset>)> {
        let are_cycles = held_out.get(0)?.relation == Relation::Cycle;
        let Some(workshop) = self.workshop.as_ref().filter(|_| !are_cycles) else {
            let cycles = (are_cycles && self.options.method == MethodName::Cycle).then(|| held_out.clone());
            return Ok((held_out, cycles));
        };
        let described = workshop.described(held_out, policy, "validation")?;
        let cycles = workshop.cycles(&described, policy, "validation", 0)?;
        Ok((described, cycles))
    }

    pub fn validation(&self, held_out: Dataset, policy: &LocalModel) -> Result<Option<Validation>> {
        let (held_out, cycles) = self.with_cycles(held_out, policy)?;
        let has_questions =
            held_out.iter().all(|record| record.is_ok_and(|record| !record.questions.is_empty()));
        let reported = if has_questions { Some(held_out) } else { cycles.clone() };
        if reported.is_none() {
            eprintln!("The held-out images gave no cycle, so this run has no validation.");
        }
        reported.map(|reported| Validation::new(reported, cycles, self.options)).transpose()
    }

    /// The records to train on, or to make cycles from.
    pub fn source(&self) -> &Dataset {
        &self.source
    }

    pub fn makes_cycles(&self) -> bool {
        self.workshop.is_some()
    }

    /// Cycles that are already in `folder` are used as they are.
    pub fn keep_cycles_in(&mut self, folder: PathBuf) {
        if let Some(workshop) = &mut self.workshop {
            workshop.folder = folder;
        }
    }

    /// Whether new cycles are due once `taken` steps are done.
    pub fn is_refreshed_after(&self, taken: usize) -> bool {
        taken > 0 && self.options.refresh_every.is_some_and(|period| taken.is_multiple_of(period))
    }

    /// Starts the round of records that follows `taken` steps. False where a later round has
    /// nothing to ask; the run then goes on with the one before.
    pub fn start_round(&mut self, taken: usize, policy: &LocalModel) -> Result<bool> {
        let Some(records) = self.records_after(taken, policy)? else {
            ensure!(taken > 0, NO_CYCLE);
            return Ok(false);
        };
        let seed = seed::derive(self.options.seed, "round", &[taken as u64 + 1]);
        let mut order = Order::new(records.clone(), self.options.disagree_share, seed);
        // Views that no longer disagree are the goal, and no reason to end a run under way.
        if let Some(unmet) = order.as_ref().err().filter(|_| taken > 0) {
            eprintln!("{unmet}; this round takes the records as they come.");
            order = Order::new(records, None, seed);
        }
        self.order = Some(order?);
        Ok(true)
    }

    /// Goes to where a run stands after `taken` steps, in a round that began after `round_start`.
    pub fn take_up(&mut self, round_start: usize, taken: usize, policy: &LocalModel) -> Result<()> {
        if let Some(workshop) = self.workshop.as_ref().filter(|_| taken > 0) {
            let path = workshop.file(&round_name(round_start));
            ensure!(path.exists(), "the run was training on {}, which is gone", path.display());
        }
        self.start_round(round_start, policy)?;
        let drawn = (taken - round_start) * self.options.batch;
        self.order().map(|order| order.skip(drawn))
    }

    pub fn batch(&mut self) -> Result<Vec<Record>> {
        let size = self.options.batch;
        self.order()?.batch(size)
    }

    fn order(&mut self) -> Result<&mut Order> {
        self.order.as_mut().context("no round of records has begun")
    }

    fn records_after(&self, taken: usize, policy: &LocalModel) -> Result<Option<Dataset>> {
        if !self.makes_cycles() {
            return Ok(self.asked(&self.source));
        }
        let mut indices: Vec<usize> = (0..self.source.len()).collect();
        indices.shuffle(&mut seed::rng(self.options.seed, "cycle sources", &[]));
        let (round, count) = (taken / self.round_steps(), self.round_size());
        let mut indices: Vec<usize> =
            indices.iter().copied().cycle().skip(round * count % indices.len()).take(count).collect();
        // In the data's order, records about one image are neighbours and share their work.
        indices.sort_unstable();
        self.cycles_from(&self.source.select(&indices), policy, &round_name(taken), round)
    }

    fn round_steps(&self) -> usize {
        self.options.refresh_every.unwrap_or(self.options.steps).min(self.options.steps)
    }

    /// Cycles are made from only as many records as a round's steps can use.
    pub fn round_size(&self) -> usize {
        self.source.len().min(self.round_steps() * self.options.batch)
    }

    /// Those cycles of `records` that the run trains on, if any. They are kept under `name`.
    pub fn cycles_from(
        &self,
        records: &Dataset,
        policy: &LocalModel,
        name: &str,
        round: usize,
    ) -> Result<Option<Dataset>> {
        let workshop = self.workshop.as_ref().context("the data holds finished cycles")?;
        let described = workshop.described(records.clone(), policy, name)?;
        Ok(workshop.cycles(&described, policy, name, round)?.and_then(|cycles| self.asked(&cycles)))
    }

    /// Those of `records` that the method asks anything about, if any.
    pub fn asked(&self, records: &Dataset) -> Option<Dataset> {
        let (method, options) = (self.method, self.options);
        let is_asked = |&index: &usize| {
            records.get(index).is_ok_and(|record| !asks(&record, method, options).is_empty())
        };
        let asked: Vec<usize> = (0..records.len()).into_par_iter().filter(is_asked).collect();
        (!asked.is_empty()).then(|| records.select(&asked))
    }
}

fn round_name(taken: usize) -> String {
    format!("step-{taken}")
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
