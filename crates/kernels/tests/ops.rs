//! Each tuned path against the portable definition, and each backward pass against autograd.

use std::ops::Range;

use candle_core::{DType, Device, Result, Tensor, Var};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use samesight_kernels::*;

const DTYPES: [(DType, f32); 2] = [(DType::F32, 1e-5), (DType::BF16, 2e-2)];
const SHAPES: [(usize, usize); 4] = [(1, 2), (7, 30), (50, 576), (205, 130)];

fn random(rows: usize, width: usize, seed: u64) -> Tensor {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let values = (0..rows * width).map(|_| rng.random_range(-2.0f32..2.0)).collect();
    Tensor::from_vec(values, (rows, width), &Device::Cpu).unwrap()
}

fn vector(width: usize, seed: u64) -> Tensor {
    random(1, width, seed).squeeze(0).unwrap()
}

#[track_caller]
fn assert_close(actual: &Tensor, expected: &Tensor, tolerance: f32) {
    assert_eq!((actual.dims(), actual.dtype()), (expected.dims(), expected.dtype()));
    let values =
        |x: &Tensor| x.to_dtype(DType::F32).unwrap().flatten_all().unwrap().to_vec1::<f32>().unwrap();
    let (actual, expected) = (values(actual), values(expected));
    let allowed = tolerance * expected.iter().fold(0.1f32, |top, value| top.max(value.abs()));
    for (index, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
        assert!((actual - expected).abs() <= allowed, "{actual} is not {expected} at {index}");
    }
}

#[track_caller]
fn assert_paths_agree(tolerance: f32, op: impl Fn() -> Result<Tensor>) {
    assert_close(&op().unwrap(), &portably(&op).unwrap(), tolerance);
}

/// The gradient of `Σ forward(x) · grad`.
fn autograd(x: &Tensor, grad: &Tensor, forward: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let x = Var::from_tensor(x)?;
    let gradients = portably(|| (forward(&x)? * grad)?.sum_all()?.backward())?;
    Ok(gradients.get(&x).unwrap().clone())
}

#[test]
fn row_ops_match_their_definitions() -> Result<()> {
    for (rows, width) in SHAPES {
        let (x, grad, weight) = (random(rows, width, 1), random(rows, width, 2), vector(width, 3));
        for (dtype, tolerance) in DTYPES {
            let (gate_up, half_grad) =
                ((&x * 20.0)?.to_dtype(dtype)?, random(rows, width / 2, 4).to_dtype(dtype)?);
            assert_paths_agree(0.0, || cast(&x, dtype));
            assert_paths_agree(tolerance, || rms_norm(&x, &weight, 1e-5, dtype));
            assert_paths_agree(tolerance, || layer_norm(&x, &weight, &vector(width, 5), 1e-5, dtype));
            assert_paths_agree(tolerance, || swiglu(&gate_up));
            assert_paths_agree(tolerance, || swiglu_backward(&gate_up, &half_grad));
        }
        assert_paths_agree(1e-5, || rms_norm_backward(&x, &weight, 1e-5, &grad));
        assert_paths_agree(1e-5, || softmax(&x, 30.0, None));
        assert_paths_agree(1e-5, || softmax(&x, 0.7, Some(&random(rows, 1, 6))));
        assert_paths_agree(1e-5, || log_sum_exp(&x, 30.0));
        assert_paths_agree(0.0, || argmax(&x));
    }
    Ok(())
}

#[test]
fn masked_scores_get_exactly_zero() -> Result<()> {
    let scores = Tensor::new(&[[MASKED, 3.0, MASKED]], &Device::Cpu)?;
    assert_eq!(softmax(&scores, 1.0, None)?.to_vec2::<f32>()?, [[0.0, 1.0, 0.0]]);
    Ok(())
}

#[test]
fn row_backward_passes_match_autograd() -> Result<()> {
    let (x, grad, weight) = (random(9, 48, 1), random(9, 48, 2), vector(48, 3));
    let expected = autograd(&x, &grad, |x| rms_norm(x, &weight, 1e-5, DType::F32))?;
    assert_close(&rms_norm_backward(&x, &weight, 1e-5, &grad)?, &expected, 1e-5);

    let half_grad = random(9, 24, 4);
    assert_close(&swiglu_backward(&x, &half_grad)?, &autograd(&x, &half_grad, swiglu)?, 1e-5);

    let (heads, rotation) = (Heads { queries: 4, keys: 1, dim: 8 }, Rotation::new(&random(9, 4, 5))?);
    assert_paths_agree(1e-6, || rotation.apply(&x, heads));
    assert_close(
        &rotation.inverse()?.apply(&grad, heads)?,
        &autograd(&x, &grad, |x| rotation.apply(x, heads))?,
        1e-5,
    );
    Ok(())
}

#[test]
fn products_match_their_definition() -> Result<()> {
    for (rows, inputs, outputs) in [(1, 1, 1), (5, 33, 70), (13, 64, 128), (200, 801, 65), (400, 48, 600)] {
        let (x, weight) = (random(rows, inputs, 1), (random(outputs, inputs, 2) * 0.2)?);
        let (low_rank, update) = (random(rows, 3, 3), random(3, outputs, 4));
        let (bias, residual) = (vector(outputs, 5), random(rows, outputs, 6));
        for (dtype, tolerance) in DTYPES {
            let everything = Epilogue { bias: Some(&bias), gelu: true, residual: Some(&residual), dtype };
            for epilogue in [Epilogue::F32, everything] {
                assert_paths_agree(tolerance, || {
                    let (weight, update) = (Matrix::new(&weight.t()?, dtype)?, Matrix::new(&update, dtype)?);
                    matmul(&[(&x, &weight), (&low_rank, &update)], epilogue)
                });
            }
            let transposed = Matrix::new(&weight.t()?, dtype)?.transposed()?;
            assert_close(
                &matmul(&[(&residual, &transposed)], Epilogue::F32)?,
                &residual.matmul(&weight)?,
                tolerance,
            );
        }
    }
    Ok(())
}

#[test]
fn a_product_of_unequal_sizes_is_an_error() -> Result<()> {
    let matrix = Matrix::new(&random(8, 8, 1), DType::BF16)?;
    assert!(matmul(&[(&random(2, 6, 2), &matrix)], Epilogue::F32).is_err());
    Ok(())
}

/// A random tree in depth-first order: each token is seen by its subtree.
fn tree(rows: usize, seed: u64) -> Vec<Range<u32>> {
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

/// Attention as the textbook has it, one head at a time under a dense mask.
fn textbook(qkv: &Tensor, heads: Heads, seen_by: &[Range<u32>]) -> Result<Tensor> {
    let rows = seen_by.len();
    let mask = (0..rows as u32)
        .flat_map(|row| seen_by.iter().map(move |seen| if seen.contains(&row) { 0.0 } else { MASKED }));
    let mask = Tensor::from_iter(mask, &Device::Cpu)?.reshape((rows, rows))?;
    let head = |index: usize| qkv.narrow(1, index * heads.dim, heads.dim)?.contiguous();
    let attend = |query: usize| {
        let key = heads.queries + query / (heads.queries / heads.keys);
        let weights =
            ((head(query)?.matmul(&head(key)?.t()?)? / (heads.dim as f64).sqrt())? + &mask)?.exp()?;
        weights.broadcast_div(&weights.sum_keepdim(1)?)?.matmul(&head(key + heads.keys)?)
    };
    Tensor::cat(&(0..heads.queries).map(attend).collect::<Result<Vec<_>>>()?, 1)
}

#[test]
fn attention_matches_the_textbook_forward_and_backward() -> Result<()> {
    for (rows, queries, keys, dim) in [(1, 2, 2, 8), (70, 2, 2, 80), (301, 6, 2, 64), (131, 7, 1, 16)] {
        let heads = Heads { queries, keys, dim };
        let (qkv, grad) = (random(rows, heads.width(), 1), random(rows, queries * dim, 2));
        let slots: Vec<u32> = (0..rows as u32).collect();
        for seen_by in [tree(rows, 3), vec![0..rows as u32; rows]] {
            let visibility = Visibility::new(rows, &seen_by);
            let expected = textbook(&qkv, heads, &seen_by)?;
            let expected_grad = autograd(&qkv, &grad, |qkv| textbook(qkv, heads, &seen_by))?;
            for (dtype, tolerance) in DTYPES {
                let forward =
                    || KeyValues::new(heads, dtype, &Device::Cpu)?.attend(&qkv, &slots, &visibility);
                let backward = || attention_backward(&qkv, heads, &visibility, &grad.to_dtype(dtype)?);
                assert_close(&forward()?.to_dtype(DType::F32)?, &expected, tolerance);
                assert_close(&backward()?, &expected_grad, tolerance);
                assert_paths_agree(2.0 * tolerance, forward);
                assert_paths_agree(2.0 * tolerance, backward);
            }
        }
    }
    Ok(())
}

#[test]
fn a_cache_keeps_earlier_keys_in_any_slot() -> Result<()> {
    let heads = Heads { queries: 4, keys: 2, dim: 16 };
    let qkv = random(7, heads.width(), 1);
    let expected = textbook(&qkv, heads, &[0..7, 1..7, 2..7, 3..7, 4..7, 5..6, 6..7])?.narrow(0, 5, 2)?;
    for (dtype, tolerance) in DTYPES {
        let mut cache = KeyValues::new(heads, dtype, &Device::Cpu)?;
        let causal: Vec<_> = (0..5).map(|row| row..5).collect();
        cache.attend(&qkv.narrow(0, 0, 5)?, &[0, 1, 2, 3, 4], &Visibility::new(5, &causal))?;
        let mut seen_by = vec![0..0; 200];
        seen_by[..5].fill(0..2);
        (seen_by[199], seen_by[64]) = (0..1, 1..2);
        let actual = cache.attend(&qkv.narrow(0, 5, 2)?, &[199, 64], &Visibility::new(2, &seen_by))?;
        assert_close(&actual.to_dtype(DType::F32)?, &expected, tolerance);
    }
    Ok(())
}
