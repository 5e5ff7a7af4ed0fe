//! AdamW, with the parameters and both moments in f32.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rayon::prelude::*;
use samesight_model::{Parameters, Tensor};

const BETAS: (f64, f64) = (0.9, 0.999);
const EPSILON: f64 = 1e-8;

pub struct AdamW {
    weight_decay: f64,
    max_grad_norm: f64,
    pub steps: i32,
    pub moments: BTreeMap<String, (Tensor, Tensor)>,
}

impl AdamW {
    pub fn new(weight_decay: f64, max_grad_norm: f64) -> Self {
        Self { weight_decay, max_grad_norm, steps: 0, moments: BTreeMap::new() }
    }

    /// Updates the parameters that have a gradient, and returns that gradient's norm before
    /// clipping. One that is empty or not finite changes nothing, here or in the parameters.
    pub fn step(&mut self, parameters: &mut Parameters, gradients: &Parameters, rate: f64) -> Result<f64> {
        let squared =
            |gradient: &Tensor| anyhow::Ok(f64::from(gradient.sqr()?.sum_all()?.to_scalar::<f32>()?));
        let norm = gradients.values().map(squared).sum::<Result<f64>>()?.abs().sqrt();
        if gradients.is_empty() || !norm.is_finite() {
            return Ok(norm);
        }
        self.steps += 1;
        let clip = (self.max_grad_norm / norm).min(1.0);
        let (first_bias, second_bias) = (1.0 - BETAS.0.powi(self.steps), 1.0 - BETAS.1.powi(self.steps));
        let update = |(name, gradient): (&String, &Tensor)| {
            let mut mean = (gradient * (clip * (1.0 - BETAS.0)))?;
            let mut square = (gradient.sqr()? * (clip * clip * (1.0 - BETAS.1)))?;
            if let Some((old_mean, old_square)) = self.moments.get(name) {
                (mean, square) = ((mean + (old_mean * BETAS.0)?)?, (square + (old_square * BETAS.1)?)?);
            }
            let divisor = square.sqrt()?.affine(first_bias / second_bias.sqrt(), first_bias * EPSILON)?;
            let old = parameters.get(name).with_context(|| format!("{name} is not a parameter"))?;
            let new = ((old * (1.0 - rate * self.weight_decay))? - ((&mean / divisor)? * rate)?)?;
            Ok((name.clone(), new, (mean, square)))
        };
        for (name, new, moments) in gradients.par_iter().map(update).collect::<Result<Vec<_>>>()? {
            parameters.insert(name.clone(), new);
            self.moments.insert(name, moments);
        }
        Ok(norm)
    }
}

#[cfg(test)]
mod tests {
    use samesight_model::Device;

    use super::*;

    fn one(value: f32) -> Parameters {
        [("w".to_owned(), Tensor::new(&[value], &Device::Cpu).unwrap())].into()
    }

    fn after(mut optimizer: AdamW, start: f32, rate: f64, gradients: &[f32]) -> f32 {
        let mut parameters = one(start);
        for &gradient in gradients {
            optimizer.step(&mut parameters, &one(gradient), rate).unwrap();
        }
        parameters["w"].to_vec1().unwrap()[0]
    }

    #[test]
    fn it_follows_pytorch() {
        // torch.optim.AdamW(lr=0.1, weight_decay=0.01), after clip_grad_norm_ to 1.
        assert!((after(AdamW::new(0.01, 1.0), 1.0, 0.1, &[0.5, -3.0, 0.25]) - 0.947_445_7).abs() < 1e-6);
    }

    #[test]
    fn small_updates_add_up() {
        let moved = 0.02 - after(AdamW::new(0.0, 1.0), 0.02, 1e-7, &[0.3; 100]);
        assert!((moved / 1e-5 - 1.0).abs() < 0.02, "{moved}");
    }

    #[test]
    fn a_gradient_that_is_not_finite_leaves_no_trace() {
        let run = |gradients: &[f32]| after(AdamW::new(0.0, 1.0), 1.0, 0.1, gradients);
        assert_eq!(run(&[0.5, f32::NAN, f32::INFINITY, 0.25]), run(&[0.5, 0.25]));
    }
}
