//! Against what `transformers` and PEFT computed; `checks/reference.py` writes the references.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use samesight_kernels::portably;
use samesight_model::{Checkpoint, Completion, DType, Device, LoadOptions, Model, Prompt, Sampling, Tensor};
use serde::Deserialize;

#[derive(Deserialize)]
struct Reference {
    temperature: f32,
    image_size: Option<u32>,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    images: Vec<String>,
    text: String,
    ids: Vec<u32>,
    /// Where they are not simply counted.
    positions: Option<Vec<[u32; 3]>>,
    replies: Vec<Reply>,
}

#[derive(Deserialize)]
struct Reply {
    tokens: Vec<u32>,
    weight: f32,
    log_probs: Vec<f32>,
}

/// The largest of each: absolute for logits and log-probabilities, relative (L2) for a gradient.
#[derive(Debug, Default)]
struct Errors {
    logits: f32,
    log_probs: f32,
    gradients: f32,
}

fn errors(folder: &Path, dtype: DType) -> Result<Errors> {
    let reference: Reference = serde_json::from_slice(&std::fs::read(folder.join("cases.json"))?)?;
    let expected: HashMap<String, Tensor> =
        candle_core::safetensors::load(folder.join("expected.safetensors"), &Device::Cpu)?;
    let options =
        LoadOptions { dtype: Some(dtype), image_size: reference.image_size, ..LoadOptions::default() };
    let model = Model::load(Checkpoint::locate(&folder.join("adapter").to_string_lossy())?, &options)?;
    let prompt = |case: &Case| {
        let encode = |file: &String| model.encode_image(&image::open(folder.join(file))?.into_rgb8());
        model.prompt(case.images.iter().map(encode).collect::<Result<_>>()?, &case.text, "")
    };
    let prompts: Vec<Prompt> = reference.cases.iter().map(prompt).collect::<Result<_>>()?;

    let (mut errors, mut completions) = (Errors::default(), Vec::new());
    // Unlike `f32::max`, this keeps a NaN.
    let raise = |worst: &mut f32, error: f32| *worst = std::cmp::max_by(*worst, error.abs(), f32::total_cmp);
    for (index, (case, prompt)) in reference.cases.iter().zip(&prompts).enumerate() {
        assert_eq!(prompt.ids(), case.ids);
        let counted = || (0..case.ids.len() as u32).map(|position| [position; 3]).collect();
        assert_eq!(prompt.positions(), case.positions.clone().unwrap_or_else(counted));
        let logits = model.logits(prompt, &case.replies.last().unwrap().tokens)?;
        raise(
            &mut errors.logits,
            (logits - &expected[&format!("logits.{index}")])?.abs()?.max_all()?.to_scalar()?,
        );
        completions.extend(case.replies.iter().map(|reply| Completion {
            prompt,
            tokens: &reply.tokens,
            weight: reply.weight,
        }));
    }

    let sampling = Sampling {
        temperature: reference.temperature,
        min_new_tokens: 0,
        max_new_tokens: 32,
        cutoff: samesight_model::Cutoff::NONE,
    };
    let (log_probs, gradients) = model.gradients(&completions, &sampling)?;
    let replies = reference.cases.iter().flat_map(|case| &case.replies);
    for (actual, expected) in log_probs.iter().flatten().zip(replies.flat_map(|reply| &reply.log_probs)) {
        raise(&mut errors.log_probs, actual - expected);
    }
    assert_eq!(gradients.len() + reference.cases.len(), expected.len());
    for (name, gradient) in &gradients {
        let relative = ((gradient - &expected[name])?.norm()? / expected[name].norm()?)?;
        raise(&mut errors.gradients, relative.to_scalar()?);
    }
    Ok(errors)
}

fn assert_parity(folder: &Path, dtype: DType, tolerance: f32) -> Result<()> {
    let errors = errors(folder, dtype)?;
    println!("{} in {dtype:?}: {errors:?}", folder.display());
    assert!(
        [errors.logits, errors.log_probs, errors.gradients].iter().all(|&error| error < tolerance),
        "{errors:?}"
    );
    Ok(())
}

fn assert_fixtures(dtype: DType, tolerance: f32) -> Result<()> {
    ["llama", "qwen3", "qwen2_5_vl", "qwen3_vl"]
        .iter()
        .try_for_each(|name| assert_parity(&Path::new("tests/fixtures").join(name), dtype, tolerance))
}

#[test]
fn f32_matches_transformers() -> Result<()> {
    assert_fixtures(DType::F32, 1e-3)
}

#[test]
fn the_portable_path_matches_transformers() -> Result<()> {
    portably(|| assert_fixtures(DType::F32, 1e-3))
}

#[test]
fn bf16_stays_close_on_both_paths() -> Result<()> {
    assert_fixtures(DType::BF16, 0.1)?;
    portably(|| assert_fixtures(DType::BF16, 0.1))
}

#[test]
#[ignore = "needs SAMESIGHT_REFERENCE, a folder that checks/reference.py wrote for a real model"]
fn a_real_model_matches_transformers() -> Result<()> {
    assert_parity(Path::new(&std::env::var("SAMESIGHT_REFERENCE")?), DType::F32, 1e-3)
}
