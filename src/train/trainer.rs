//! Starting a trainer, and saving and restoring what it holds.

use std::path::Path;

use anyhow::{Context, Result};
use samesight_model::Adapter;

use super::TrainOptions;
use super::methods::Method;
use super::optimizer::AdamW;
use super::step::Trainer;
use crate::local::LocalModel;

const PARTS: [&str; 3] = ["weights", "mean", "square"];
const UPDATES: &str = "updates.json";

impl<'a> Trainer<'a> {
    pub fn new(_: &mut LocalModel, method: &'a dyn Method, options: &'a TrainOptions) -> Result<Self> {
        Ok(Self { options, method, optimizer: AdamW::new(options.weight_decay, options.max_grad_norm) })
    }

    pub fn save_state(&self, policy: &LocalModel, folder: &Path) -> Result<()> {
        if !crate::ranks::is_leader() {
            return Ok(());
        }
        let mut parts = [(); 3].map(|()| policy.model.adapter().cloned().expect("it is being trained"));
        for (name, (mean, square)) in &self.optimizer.moments {
            parts[1].parameters.insert(name.clone(), mean.clone());
            parts[2].parameters.insert(name.clone(), square.clone());
        }
        parts.iter().zip(PARTS).try_for_each(|(part, name)| part.save(&folder.join(name)))?;
        crate::output::write_json(&folder.join(UPDATES), &self.optimizer.steps)
    }

    pub fn restore_state(&mut self, policy: &mut LocalModel, folder: &Path) -> Result<()> {
        let [weights, mean, square] = PARTS.map(|name| Adapter::load(&folder.join(name)));
        self.optimizer.steps = crate::output::read_json(&folder.join(UPDATES))?;
        if self.optimizer.steps > 0 {
            let both = mean?.parameters.into_iter().zip(square?.parameters.into_values());
            self.optimizer.moments = both.map(|((name, mean), square)| (name, (mean, square))).collect();
        }
        policy.model.set_adapter(weights?)
    }

    pub fn save_weights(&self, policy: &LocalModel, folder: &Path) -> Result<()> {
        let adapter = policy.model.adapter().context("the model has no adapter")?;
        if crate::ranks::is_leader() { adapter.save(folder) } else { Ok(()) }
    }

    pub fn restore_weights(&mut self, policy: &mut LocalModel, folder: &Path) -> Result<()> {
        policy.model.set_adapter(Adapter::load(folder)?)
    }
}
