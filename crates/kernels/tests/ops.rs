//! Each tuned path against the portable definition, and each backward pass against autograd.

use std::ops::Range;

use candle_core::{DType, Device, Result, Tensor, Var};
use samesight_kernels::conformance::{self, DTYPES, Inputs, random_tree, relative_error};
use samesight_kernels::*;

fn random(rows: usize, width: usize, seed: u64) -> Tensor {
    Inputs(&Device::Cpu).matrix(rows, width, seed).unwrap()
}

fn vector(width: usize, seed: u64) -> Tensor {
    Inputs(&Device::Cpu).vector(width, seed).unwrap()
}

#[track_caller]
fn assert_close(actual: &Tensor, expected: &Tensor, tolerance: f32) {
    let error = relative_error(actual, expected).unwrap();
    assert!(error <= tolerance, "{actual:?} is {error} from {expected:?}");
}

/// The gradient of `Σ forward(x) · grad`.
fn autograd(x: &Tensor, grad: &Tensor, forward: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let x = Var::from_tensor(x)?;
    let gradients = portably(|| (forward(&x)? * grad)?.sum_all()?.backward())?;
    Ok(gradients.get(&x).unwrap().clone())
}

#[test]
fn tuned_paths_match_their_definitions() -> Result<()> {
    for device in [Device::Cpu].into_iter().chain(accelerator(0)?) {
        for (op, agreement) in conformance::check(&device)? {
            assert!(agreement.holds(), "{op} on {device:?}: {agreement:?}");
        }
    }
    Ok(())
}

#[test]
fn a_cutoff_keeps_the_likeliest_tokens_and_their_ties() -> Result<()> {
    let probabilities = Tensor::new(&[[0.125f32, 0.5, 0.0, 0.25, 0.125]], &Device::Cpu)?;
    for (top_p, top_k, kept) in [
        (0.01, 0, 0.5),
        (0.5, 0, 0.5),
        (0.6, 0, 0.75),
        (0.8, 0, 1.0),
        (1.0, 2, 0.75),
        (0.6, 1, 0.5),
        (1.0, 9, 1.0),
    ] {
        assert_eq!(
            keep_likeliest(&probabilities, Cutoff { top_p, top_k })?.sum_all()?.to_scalar::<f32>()?,
            kept
        );
    }
    Ok(())
}

#[test]
fn draws_follow_the_probabilities() -> Result<()> {
    let mut probabilities = vec![0.0f32; 1536];
    (probabilities[3], probabilities[600], probabilities[1023]) = (0.25, 0.25, 0.5);
    let grid = |step: u32| (f64::from(step) + 0.5) / 12.0;
    let draws: Vec<_> = (0..144).map(|cell| (0, [grid(cell / 12), grid(cell % 12)])).collect();
    let drawn = draw(&Tensor::new(probabilities, &Device::Cpu)?.unsqueeze(0)?, &draws)?;
    let count = |token| drawn.iter().filter(|picked| picked.index == token).count();
    assert_eq!([3, 600, 1023].map(count), [36, 36, 72]);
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

    for form in [Gelu::Tanh, Gelu::Exact] {
        let x = (&x * 3.0)?;
        assert_close(
            &form.backward(&x, &grad)?,
            &autograd(&x, &grad, |x| form.forward(x, DType::F32))?,
            1e-5,
        );
    }

    let half_grad = random(9, 24, 4);
    assert_close(&swiglu_backward(&x, &half_grad)?, &autograd(&x, &half_grad, swiglu)?, 1e-5);

    let (heads, rotation) = (Heads { queries: 4, keys: 1, dim: 8 }, Rotation::new(&random(9, 4, 5))?);

    assert_close(
        &rotation.inverse()?.apply(&grad, heads)?,
        &autograd(&x, &grad, |x| rotation.apply(x, heads))?,
        1e-5,
    );
    Ok(())
}

#[test]
fn a_transposed_matrix_gives_the_backward_product() -> Result<()> {
    let (grad, weight) = (random(5, 70, 1), random(70, 33, 2));
    for (dtype, tolerance) in DTYPES {
        let transposed = Matrix::new(&weight.t()?, dtype)?.transposed()?;
        assert_close(&matmul(&[(&grad, &transposed)], Epilogue::F32)?, &grad.matmul(&weight)?, tolerance);
    }
    Ok(())
}

#[test]
fn a_product_of_unequal_sizes_is_an_error() -> Result<()> {
    let matrix = Matrix::new(&random(8, 8, 1), DType::BF16)?;
    assert!(matmul(&[(&random(2, 6, 2), &matrix)], Epilogue::F32).is_err());
    Ok(())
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
    for (rows, queries, keys, dim) in
        [(1, 2, 2, 8), (70, 2, 2, 80), (97, 2, 2, 72), (66, 8, 1, 128), (301, 6, 2, 64), (131, 7, 1, 16)]
    {
        let heads = Heads { queries, keys, dim };
        let (qkv, grad) = (random(rows, heads.width(), 1), random(rows, queries * dim, 2));
        let slots: Vec<u32> = (0..rows as u32).collect();
        for seen_by in [random_tree(rows, 3), vec![0..rows as u32; rows]] {
            let visibility = Visibility::new(rows, &seen_by);
            let expected = textbook(&qkv, heads, &seen_by)?;
            let expected_grad = autograd(&qkv, &grad, |qkv| textbook(qkv, heads, &seen_by))?;
            for (dtype, tolerance) in DTYPES {
                let forward =
                    || KeyValues::new(heads, dtype, &Device::Cpu)?.attend(&qkv, &slots, &visibility);
                let backward = || attention_backward(&qkv, heads, &visibility, &grad.to_dtype(dtype)?);
                assert_close(&forward()?.to_dtype(DType::F32)?, &expected, tolerance);
                assert_close(&backward()?, &expected_grad, tolerance);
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
