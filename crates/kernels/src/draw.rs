//! Drawing tokens from `probabilities: [rows, vocabulary]`, f32. Only the tokens leave the device.

use candle_core::{Device, Result, Tensor};

use crate::cpu;
use crate::dispatch::on_cuda;

/// The likeliest tokens, to which a draw is confined. Both limits apply to the whole distribution,
/// and tokens that tie with the last one kept are kept too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cutoff {
    /// The fewest tokens that together have this probability; 1 keeps all.
    pub top_p: f32,
    /// This many tokens; 0 keeps all.
    pub top_k: usize,
}

impl Cutoff {
    pub const NONE: Self = Self { top_p: 1.0, top_k: 0 };

    pub(crate) fn mass(self) -> f32 {
        if self.top_p < 1.0 { self.top_p } else { f32::INFINITY }
    }

    pub(crate) fn count(self) -> usize {
        if self.top_k > 0 { self.top_k } else { usize::MAX }
    }

    /// The least probability that is kept.
    fn threshold(self, row: &[f32]) -> f32 {
        // Tokens below this cannot add up to the share that top-p drops, so they need no sorting.
        let floor = (1.0 - self.top_p) / row.len() as f32;
        let mut likely: Vec<f32> = row.iter().copied().filter(|&p| p >= floor).collect();
        let falling = |a: &f32, b: &f32| b.total_cmp(a);
        if self.count() < likely.len() {
            likely.select_nth_unstable_by(self.count(), falling);
            likely.truncate(self.count());
        }
        likely.sort_unstable_by(falling);
        let mut mass = 0.0;
        let completes = |p: &&f32| {
            mass += f64::from(**p);
            mass >= self.mass().into()
        };
        likely.iter().find(completes).or(likely.last()).copied().unwrap_or(0.0)
    }
}

/// Sets the probabilities beyond `cutoff` to 0, and leaves the others as they are.
pub fn keep_likeliest(probabilities: &Tensor, cutoff: Cutoff) -> Result<Tensor> {
    if cutoff == Cutoff::NONE {
        return Ok(probabilities.clone());
    }
    on_cuda!(probabilities, crate::cuda::rows::keep_likeliest(probabilities, cutoff));
    let keep = |_, row: &[f32], out: &mut [f32]| {
        let threshold = cutoff.threshold(row);
        out.iter_mut().zip(row).for_each(|(out, &p)| *out = if p < threshold { 0.0 } else { p });
    };
    cpu::rows::map(&probabilities.to_device(&Device::Cpu)?, probabilities.dim(1)?, keep)?
        .to_device(probabilities.device())
}

#[derive(Clone, Copy, Debug)]
pub struct Picked {
    pub index: usize,
    /// The entry at `index`; NaN where the row's sum is not finite.
    pub weight: f32,
}

/// A token for each draw, which is a row and two uniform numbers in `[0, 1)`. The first picks a
/// block of the vocabulary and the second a token in it, which keeps both running sums short.
pub fn draw(probabilities: &Tensor, draws: &[(u32, [f64; 2])]) -> Result<Vec<Picked>> {
    let vocabulary = probabilities.dim(1)?;
    let block = (1..=512).rev().find(|&size| vocabulary.is_multiple_of(size)).unwrap_or(1);
    let first: Vec<_> = draws.iter().map(|&(row, [uniform, _])| (row, uniform)).collect();
    let blocks = pick(&sum_runs(probabilities, block)?, &first)?;

    let among_all = |row: u32, picked: &Picked| row * (vocabulary / block) as u32 + picked.index as u32;
    let chosen = draws.iter().zip(&blocks).map(|((row, _), picked)| among_all(*row, picked));
    let chosen = Tensor::from_iter(chosen, probabilities.device())?;
    let second: Vec<_> = (0..).zip(draws).map(|(draw, &(_, [_, uniform]))| (draw, uniform)).collect();
    let within = pick(&probabilities.reshape(((), block))?.index_select(&chosen, 0)?, &second)?;
    let token = |(outer, inner): (&Picked, Picked)| Picked {
        index: outer.index * block + inner.index,
        weight: if outer.weight.is_nan() { f32::NAN } else { inner.weight },
    };
    Ok(blocks.iter().zip(within).map(token).collect())
}

/// The sum of each run of `run` columns.
fn sum_runs(x: &Tensor, run: usize) -> Result<Tensor> {
    on_cuda!(x, crate::cuda::rows::sum_runs(x, run));
    x.reshape((x.dim(0)?, (), run))?.sum(2)
}

/// For each row and share, where the row's running sum passes that share of its total.
fn pick(weights: &Tensor, draws: &[(u32, f64)]) -> Result<Vec<Picked>> {
    on_cuda!(weights, crate::cuda::rows::pick(weights, draws));
    let weights = weights.to_vec2::<f32>()?;
    let pick_one = |&(row, share): &(u32, f64)| {
        let weights = &weights[row as usize];
        let (total, mut sum) = (weights.iter().copied().map(f64::from).sum::<f64>(), 0.0);
        let passes = |&weight: &f32| {
            sum += f64::from(weight);
            sum > share * total
        };
        let index = weights.iter().position(passes).unwrap_or(0);
        Picked { index, weight: if total.is_finite() { weights[index] } else { f32::NAN } }
    };
    Ok(draws.iter().map(pick_one).collect())
}
