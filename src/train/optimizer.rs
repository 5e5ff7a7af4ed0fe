//! AdamW on f32 master weights. Each rank holds and updates its shard of every slot.

use anyhow::{Context, Result};
use samesight_kernels::{AdamStep, adam, squared_norm};
use samesight_model::{Sink, Tensor};

use super::shard::Shard;
use crate::ranks;

const BETAS: (f64, f64) = (0.9, 0.999);
const EPSILON: f64 = 1e-8;

pub struct AdamW {
    weight_decay: f64,
    max_grad_norm: f64,
    /// The updates that were made.
    pub updates: i32,
    /// Never empty.
    pub shards: Vec<Shard>,
}

impl Sink for AdamW {
    fn stream(&mut self, trees: usize) -> Result<Option<usize>> {
        Ok(ranks::all_gather(trees)?.into_iter().max().filter(|_| ranks::size() > 1))
    }

    fn add(&mut self, slot: &str, gradient: Tensor) -> Result<()> {
        let shard = self.shards.iter_mut().find(|shard| shard.slot.name() == slot);
        shard.with_context(|| format!("{slot} is not trained"))?.add_gradient(&gradient)
    }
}

impl AdamW {
    pub fn new(shards: Vec<Shard>, weight_decay: f64, max_grad_norm: f64) -> Self {
        Self { weight_decay, max_grad_norm, updates: 0, shards }
    }

    /// Uses up the gradient, and returns its norm before clipping. One that is not finite changes
    /// nothing.
    pub fn update(&mut self, rate: f64) -> Result<f64> {
        let gradients = self.shards.iter_mut().map(|shard| shard.gradient.take());
        let gradients: Vec<Tensor> = gradients.collect::<Option<_>>().context("a slot got no gradient")?;
        let norm = norm_over_ranks(&gradients)?;
        if norm.is_finite() {
            self.updates += 1;
            for (shard, gradient) in self.shards.iter().zip(gradients) {
                // As is usual, biases and norms do not decay.
                let decay = if shard.slot.is_vector() { 0.0 } else { self.weight_decay };
                adam(&shard.state, &gradient, &self.constants(rate, decay, norm))?;
            }
        }
        Ok(norm)
    }

    fn constants(&self, rate: f64, weight_decay: f64, grad_norm: f64) -> AdamStep {
        let clip = (self.max_grad_norm / grad_norm).min(1.0);
        let (first_bias, second_bias) = (1.0 - BETAS.0.powi(self.updates), 1.0 - BETAS.1.powi(self.updates));
        AdamStep {
            mean_gain: (clip * (1.0 - BETAS.0)) as f32,
            mean_decay: BETAS.0 as f32,
            square_gain: (clip * clip * (1.0 - BETAS.1)) as f32,
            square_decay: BETAS.1 as f32,
            weight_decay: (1.0 - rate * weight_decay) as f32,
            rate: rate as f32,
            root_scale: (first_bias / second_bias.sqrt()) as f32,
            floor: (first_bias * EPSILON) as f32,
        }
    }
}

/// With one transfer from the device.
fn norm_over_ranks(shards: &[Tensor]) -> Result<f64> {
    let squares = shards.iter().map(|shard| Ok(squared_norm(shard)?)).collect::<Result<Vec<_>>>()?;
    let own: f64 = Tensor::stack(&squares, 0)?.to_vec1::<f32>()?.into_iter().map(f64::from).sum();
    Ok(ranks::all_gather(own)?.iter().sum::<f64>().sqrt())
}

#[cfg(test)]
mod tests {
    use samesight_model::{DType, Device, Slot};

    use super::*;

    /// A weight after an update for each of `gradients`.
    fn after(weight_decay: f64, start: f32, rate: f64, gradients: &[f32]) -> f32 {
        let one = |value: f32| Tensor::new(&[value], &Device::Cpu).unwrap();
        let slot = Slot::new(vec![("w".to_owned(), vec![1, 1])], DType::BF16);
        let mut optimizer =
            AdamW::new(vec![Shard::new(&slot, &one(start), &Device::Cpu).unwrap()], weight_decay, 1.0);
        for &gradient in gradients {
            optimizer.add("w", one(gradient)).unwrap();
            optimizer.update(rate).unwrap();
        }
        optimizer.shards[0].state.to_vec2().unwrap()[0][0]
    }

    #[test]
    fn it_follows_pytorch() {
        // torch.optim.AdamW(lr=0.1, weight_decay=0.01), after clip_grad_norm_ to 1.
        assert!((after(0.01, 1.0, 0.1, &[0.5, -3.0, 0.25]) - 0.947_445_7).abs() < 1e-6);
    }

    #[test]
    fn small_updates_add_up() {
        let moved = 0.02 - after(0.0, 0.02, 1e-7, &[0.3; 100]);
        assert!((moved / 1e-5 - 1.0).abs() < 0.02, "{moved}");
    }

    #[test]
    fn a_gradient_that_is_not_finite_leaves_no_trace() {
        let run = |gradients: &[f32]| after(0.0, 1.0, 0.1, gradients);
        assert_eq!(run(&[0.5, f32::NAN, f32::INFINITY, 0.25]), run(&[0.5, 0.25]));
    }
}
