//! The trainers of all ranks. The leader decides what comes next, and all do it together.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::methods::Method;
use super::step::Step;
use super::trainer::Trainer;
use super::{TrainOptions, stop};
use crate::data::Record;
use crate::local::{LocalModel, Worker};

/// Something that the trainer does with a folder.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Transfer {
    SaveState,
    RestoreState,
    SaveWeights,
    RestoreWeights,
}

#[derive(Serialize, Deserialize)]
enum Task {
    Step(usize, Vec<Record>),
    Transfer(Transfer, PathBuf),
}

pub struct Crew<'a>(Trainer<'a>);

impl<'a> Crew<'a> {
    /// On the leader, while the workers are in [`follow`].
    pub fn new(policy: &mut LocalModel, method: &'a dyn Method, options: &'a TrainOptions) -> Result<Self> {
        Worker::hand_all(&())?;
        Trainer::new(policy, method, options).map(Self)
    }

    pub fn step(&mut self, policy: &mut LocalModel, number: usize, records: Vec<Record>) -> Result<Step> {
        Worker::hand_all(&Task::Step(number, records.clone()))?;
        self.take_step(policy, number, records)
    }

    pub fn transfer(&mut self, policy: &mut LocalModel, transfer: Transfer, folder: &Path) -> Result<()> {
        Worker::hand_all(&Task::Transfer(transfer, std::path::absolute(folder)?))?;
        self.make_transfer(policy, transfer, folder)
    }

    fn take_step(&mut self, policy: &mut LocalModel, number: usize, records: Vec<Record>) -> Result<Step> {
        let step = self.0.step(policy, number, records)?;
        stop::share().map(|()| step)
    }

    fn make_transfer(&mut self, policy: &mut LocalModel, transfer: Transfer, folder: &Path) -> Result<()> {
        match transfer {
            Transfer::SaveState => self.0.save_state(folder),
            Transfer::RestoreState => self.0.restore_state(policy, folder),
            Transfer::SaveWeights => self.0.save_weights(policy, folder),
            Transfer::RestoreWeights => policy.model.load_trained(folder),
        }
    }
}

/// A worker's part in a run, until the leader leaves.
pub fn follow(
    worker: &mut Worker,
    policy: &mut LocalModel,
    method: &dyn Method,
    options: &TrainOptions,
) -> Result<()> {
    // When to stop is for the leader to say.
    stop::defer(true);
    let Some(()) = worker.serve(Some(policy))? else { return Ok(()) };
    let mut crew = Crew(Trainer::new(policy, method, options)?);
    while let Some(task) = worker.serve(Some(policy))? {
        match task {
            Task::Step(number, records) => drop(crew.take_step(policy, number, records)?),
            Task::Transfer(transfer, folder) => crew.make_transfer(policy, transfer, &folder)?,
        }
    }
    Ok(())
}
