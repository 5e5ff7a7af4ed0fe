//! Each op on a device against its portable definition on the CPU.

use std::collections::BTreeMap;
use std::ops::Range;

use candle_core::{DType, Device, Result, Tensor};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::*;

/// Each operand dtype, with the error that it explains.
pub const DTYPES: [(DType, f32); 2] = [(DType::F32, 1e-5), (DType::BF16, 2e-2)];

/// An op's worst error over all shapes, as a share of the result's greatest entry.
#[derive(Clone, Copy, Debug)]
pub struct Agreement {
    pub error: f32,
    pub tolerance: f32,
}

impl Agreement {
    pub fn holds(self) -> bool {
        self.error <= self.tolerance
    }
}

/// Makes an op's inputs, which are the same on every device.
pub struct Inputs<'a>(pub &'a Device);

impl Inputs<'_> {
    pub fn matrix(&self, rows: usize, width: usize, seed: u64) -> Result<Tensor> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        Tensor::from_vec(
            (0..rows * width).map(|_| rng.random_range(-2.0f32..2.0)).collect(),
            (rows, width),
            self.0,
        )
    }

    pub fn vector(&self, width: usize, seed: u64) -> Result<Tensor> {
        self.matrix(1, width, seed)?.squeeze(0)
    }
}

/// A random tree in depth-first order, as the rows that see each of its tokens.
pub fn random_tree(rows: usize, seed: u64) -> Vec<Range<u32>> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let (mut seen_by, mut path): (Vec<Range<u32>>, Vec<usize>) = (Vec::new(), Vec::new());
    for row in 0..rows as u32 {
        if rng.random_bool(0.05) {
            path.truncate(rng.random_range(0..=path.len()));
        }
        path.push(row as usize);
        seen_by.push(row..row);
        path.iter().for_each(|&ancestor| seen_by[ancestor].end = row + 1);
    }
    seen_by
}

/// Infinite where the two differ in shape or dtype, or hold a NaN.
pub fn relative_error(actual: &Tensor, expected: &Tensor) -> Result<f32> {
    if (actual.dims(), actual.dtype()) != (expected.dims(), expected.dtype()) {
        return Ok(f32::INFINITY);
    }
    let values =
        |x: &Tensor| x.to_device(&Device::Cpu)?.to_dtype(DType::F32)?.flatten_all()?.to_vec1::<f32>();
    let (actual, expected) = (values(actual)?, values(expected)?);
    let size = expected.iter().fold(0.1f32, |top, value| top.max(value.abs()));
    let errors = actual.iter().zip(&expected).map(|(actual, expected)| (actual - expected).abs() / size);
    Ok(errors.fold(0.0, |worst, error| if error.is_nan() { f32::INFINITY } else { error.max(worst) }))
}

/// By op: the tuned path on `device` and, on an accelerator, the portable one too.
pub fn check(device: &Device) -> Result<BTreeMap<String, Agreement>> {
    let mut suite = Suite { device, found: BTreeMap::new() };
    suite.rows()?;
    suite.draws()?;
    suite.products()?;
    suite.attention()?;
    suite.optimizer()?;
    #[cfg(feature = "nccl")]
    if device.is_cuda() {
        suite.collectives()?;
    }
    Ok(suite.found)
}

struct Suite<'a> {
    device: &'a Device,
    found: BTreeMap<String, Agreement>,
}

impl Suite<'_> {
    fn compare(&mut self, name: &str, tolerance: f32, op: impl Fn(&Inputs) -> Result<Tensor>) -> Result<()> {
        let run = |device| op(&Inputs(device)).map_err(|error| error.context(name.to_owned()));
        let expected = portably(|| run(&Device::Cpu))?;
        let mut results = vec![(name.to_owned(), run(self.device)?)];
        if !self.device.is_cpu() {
            results.push((format!("{name}, portable"), portably(|| run(self.device))?));
        }
        for (name, actual) in results {
            let worst = self.found.entry(name).or_insert(Agreement { error: 0.0, tolerance });
            worst.error = worst.error.max(relative_error(&actual, &expected)?);
        }
        Ok(())
    }

    fn rows(&mut self) -> Result<()> {
        for (rows, width) in [(1, 2), (7, 30), (50, 576), (205, 130), (2, 40_000)] {
            let x = |on: &Inputs| on.matrix(rows, width, 1);
            for (dtype, tolerance) in DTYPES {
                let name = |op: &str| format!("{op} {}", dtype.as_str());
                let gate_up = |on: &Inputs| (x(on)? * 20.0)?.to_dtype(dtype);
                self.compare(&name("cast"), 0.0, |on| cast(&x(on)?, dtype))?;
                self.compare(&name("RMS norm"), tolerance, |on| {
                    rms_norm(&x(on)?, &on.vector(width, 3)?, 1e-5, dtype)
                })?;
                self.compare(&name("layer norm"), tolerance, |on| {
                    layer_norm(&x(on)?, &on.vector(width, 3)?, &on.vector(width, 5)?, 1e-5, dtype)
                })?;
                self.compare(&name("GELU"), tolerance, |on| Gelu::Tanh.forward(&x(on)?, dtype))?;
                self.compare(&name("exact GELU"), tolerance, |on| Gelu::Exact.forward(&x(on)?, dtype))?;
                self.compare(&name("SwiGLU"), tolerance, |on| swiglu(&gate_up(on)?))?;
                self.compare(&name("SwiGLU backward"), tolerance, |on| {
                    swiglu_backward(&gate_up(on)?, &on.matrix(rows, width / 2, 4)?.to_dtype(dtype)?)
                })?;
            }
            self.compare("RMS norm backward", 1e-5, |on| {
                rms_norm_backward(&x(on)?, &on.vector(width, 3)?, 1e-5, &on.matrix(rows, width, 2)?)
            })?;
            for form in [Gelu::Tanh, Gelu::Exact] {
                self.compare("GELU backward", 1e-5, |on| {
                    form.backward(&x(on)?, &on.matrix(rows, width, 2)?)
                })?;
            }
            self.compare("softmax", 1e-5, |on| softmax(&x(on)?, 30.0, None))?;
            self.compare("softmax", 1e-5, |on| softmax(&x(on)?, 0.7, Some(&on.matrix(rows, 1, 6)?)))?;
            self.compare("log-sum-exp", 1e-5, |on| log_sum_exp(&x(on)?, 30.0))?;
            self.compare("argmax", 0.0, |on| argmax(&x(on)?))?;
        }
        let heads = Heads { queries: 4, keys: 1, dim: 80 };
        self.compare("rotation", 1e-5, |on| {
            Rotation::new(&on.matrix(9, heads.dim / 2, 5)?)?.apply(&on.matrix(9, heads.width(), 1)?, heads)
        })
    }

    fn draws(&mut self) -> Result<()> {
        for vocabulary in [7, 1031, 49_280] {
            // Made on the CPU, as a draw turns on the last bit of its input.
            let made =
                portably(|| softmax(&Inputs(&Device::Cpu).matrix(3, vocabulary, 1)?.powf(3.0)?, 1.0, None))?;
            let mut rng = ChaCha8Rng::seed_from_u64(2);
            let draws: Vec<_> = (0..40).map(|draw| (draw % 3, rng.random())).collect();
            self.compare("draw", 0.0, |on| {
                let picked = draw(&made.to_device(on.0)?, &draws)?;
                Tensor::from_iter(picked.iter().flat_map(|picked| [picked.index as f32, picked.weight]), on.0)
            })?;
            for (top_p, top_k) in [(0.9, 0), (1.0, 5), (0.5, 40)] {
                self.compare("top-p and top-k", 1e-3, |on| {
                    keep_likeliest(&made.to_device(on.0)?, Cutoff { top_p, top_k })?.sum(1)
                })?;
            }
        }
        Ok(())
    }

    fn products(&mut self) -> Result<()> {
        for (rows, inputs, outputs) in [
            (1, 1, 1),
            (5, 33, 70),
            (13, 64, 128),
            (200, 801, 65),
            (400, 48, 600),
            (7, 3420, 70),
            (7, 70, 3420),
        ] {
            for (dtype, tolerance) in DTYPES {
                let name = format!("product {}", dtype.as_str());
                let weight = |on: &Inputs| Matrix::new(&(on.matrix(outputs, inputs, 2)? * 0.2)?.t()?, dtype);
                for is_plain in [true, false] {
                    self.compare(&name, tolerance, |on| {
                        let (bias, residual) = (on.vector(outputs, 5)?, on.matrix(rows, outputs, 6)?);
                        let everything =
                            Epilogue { bias: Some(&bias), gelu: true, residual: Some(&residual), dtype };
                        let update = Matrix::new(&on.matrix(3, outputs, 4)?, dtype)?;
                        let terms = [
                            (&on.matrix(rows, inputs, 1)?, &weight(on)?),
                            (&on.matrix(rows, 3, 3)?, &update),
                        ];
                        matmul(&terms, if is_plain { Epilogue::F32 } else { everything })
                    })?;
                }
                self.compare(&name, tolerance, |on| {
                    let grad = on.matrix(outputs, rows, 7)?.to_dtype(dtype)?;
                    matmul(&[(&grad.t()?, &weight(on)?.transposed()?)], Epilogue::F32)
                })?;
            }
        }
        Ok(())
    }

    fn optimizer(&mut self) -> Result<()> {
        let step = AdamStep {
            mean_gain: 0.1,
            mean_decay: 0.9,
            square_gain: 0.001,
            square_decay: 0.999,
            weight_decay: 0.99,
            rate: 0.01,
            root_scale: 3.0,
            floor: 1e-9,
        };
        for length in [1, 600_007] {
            let gradient = |on: &Inputs| on.vector(length + 1, 2)?.narrow(0, 1, length);
            self.compare("squared norm", 1e-4, |on| squared_norm(&gradient(on)?))?;
            self.compare("AdamW", 1e-6, |on| {
                let state = on.matrix(3, length, 1)?.abs()?;
                adam(&state, &gradient(on)?, &step).map(|()| state)
            })?;
        }
        Ok(())
    }

    /// In a job of one rank, each returns its input. That shows that NCCL loads and gets the right memory.
    #[cfg(feature = "nccl")]
    fn collectives(&mut self) -> Result<()> {
        let nccl = Nccl::connect(self.device, &Nccl::new_id()?, 0, 1)?;
        let collectives = [
            (Nccl::all_reduce as fn(&Nccl, &Tensor) -> _, DType::F32),
            (Nccl::reduce_scatter, DType::F32),
            (Nccl::all_gather, DType::F32),
            (Nccl::all_gather, DType::BF16),
        ];
        collectives.into_iter().try_for_each(|(collective, dtype)| {
            self.compare("NCCL on one rank", 0.0, |on| {
                let part = on.vector(1000, 1)?.to_dtype(dtype)?.narrow(0, 3, 900)?;
                if on.0.is_cpu() { Ok(part) } else { collective(&nccl, &part) }
            })
        })
    }

    fn attention(&mut self) -> Result<()> {
        let shapes = [
            (1, 2, 2, 8),
            (70, 2, 2, 80),
            (90, 2, 2, 72),
            (301, 6, 2, 64),
            (131, 7, 1, 16),
            (450, 16, 2, 128),
        ];
        for (rows, queries, keys, dim) in shapes {
            let heads = Heads { queries, keys, dim };
            let qkv = |on: &Inputs| on.matrix(rows, heads.width(), 1);
            let slots: Vec<u32> = (0..rows as u32).collect();
            for seen_by in [random_tree(rows, 3), vec![0..rows as u32; rows]] {
                for (dtype, tolerance) in DTYPES {
                    let (name, tolerance) = (|op: &str| format!("{op} {}", dtype.as_str()), 2.0 * tolerance);
                    let visibility = || Visibility::new(rows, &seen_by);
                    self.compare(&name("attention"), tolerance, |on| {
                        KeyValues::new(heads, dtype, on.0)?.attend(&qkv(on)?, &slots, &visibility())
                    })?;
                    self.compare(&name("attention backward"), tolerance, |on| {
                        let grad = on.matrix(rows, queries * dim, 2)?.to_dtype(dtype)?;
                        attention_backward(&qkv(on)?, heads, &visibility(), &grad)
                    })?;
                    self.compare(&name("attention while decoding"), tolerance, |on| {
                        let mut cache = KeyValues::new(heads, dtype, on.0)?;
                        cache.attend(&qkv(on)?, &slots, &visibility())?;
                        let mut seen_by = vec![0..2; rows];
                        seen_by.resize(rows + 200, 0..0);
                        (seen_by[rows + 199], seen_by[rows]) = (0..1, 1..2);
                        let slots = [rows as u32 + 199, rows as u32];
                        cache.attend(&on.matrix(2, heads.width(), 4)?, &slots, &Visibility::new(2, &seen_by))
                    })?;
                }
            }
        }
        Ok(())
    }
}
