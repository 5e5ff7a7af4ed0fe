//! Against what `transformers` and PEFT computed; `checks/reference.py` writes the references.

mod qwen;

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use samesight_kernels::portably;
use samesight_model::*;
use serde::Deserialize;

/// The references' own temperature.
const SAMPLING: Sampling =
    Sampling { temperature: 0.7, min_new_tokens: 0, max_new_tokens: 12, cutoff: Cutoff::NONE };
/// The gradient of every weight, where a reference has them.
const FULL: &str = "full.safetensors";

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

fn largest_difference(a: &Tensor, b: &Tensor) -> Result<f32> {
    Ok((a - b)?.abs()?.max_all()?.to_scalar()?)
}

/// Unlike `f32::max`, this keeps a NaN.
fn worst(errors: impl IntoIterator<Item = f32>) -> f32 {
    errors.into_iter().map(f32::abs).max_by(f32::total_cmp).expect("something is compared")
}

/// The worst relative (L2) error of any tensor.
fn gradient_error(gradients: &Parameters, expected: &HashMap<String, Tensor>) -> Result<f32> {
    let error = |(name, gradient): (&String, &Tensor)| {
        // Without rotation a key's bias changes nothing, so its gradient is only rounding.
        let size = expected[&name.replace("k_proj.bias", "q_proj.bias")].norm()?;
        Ok(((gradient - &expected[name])?.norm()? / size)?.to_scalar()?)
    };
    Ok(worst(gradients.iter().map(error).collect::<Result<Vec<f32>>>()?))
}

impl Reference {
    fn read(folder: &Path) -> Result<Self> {
        Ok(serde_json::from_slice(&std::fs::read(folder.join("cases.json"))?)?)
    }

    fn model(&self, folder: &Path, dtype: DType) -> Result<Model> {
        let options =
            LoadOptions { dtype: Some(dtype), image_size: self.image_size, ..LoadOptions::default() };
        Model::load(Checkpoint::locate(&folder.to_string_lossy())?, &options)
    }

    fn prompts(&self, model: &Model, folder: &Path) -> Result<Vec<Prompt>> {
        let prompt = |case: &Case| {
            let encode = |file: &String| model.encode_image(&image::open(folder.join(file))?.into_rgb8());
            let prompt =
                model.prompt(case.images.iter().map(encode).collect::<Result<_>>()?, &case.text, "")?;
            let counted = || (0..case.ids.len() as u32).map(|position| [position; 3]).collect();
            assert_eq!(prompt.ids(), case.ids);
            assert_eq!(prompt.positions(), case.positions.clone().unwrap_or_else(counted));
            Ok(prompt)
        };
        self.cases.iter().map(prompt).collect()
    }

    fn gradients(&self, model: &Model, prompts: &[Prompt]) -> Result<(Vec<Vec<f32>>, Parameters)> {
        let mut completions = Vec::new();
        for (case, prompt) in self.cases.iter().zip(prompts) {
            for Reply { tokens, weight, .. } in &case.replies {
                completions.push(Completion { prompt, tokens, weight: *weight });
            }
        }
        model.gradients(&completions, &Sampling { temperature: self.temperature, ..SAMPLING })
    }
}

/// With the adapter: absolute for logits and log-probabilities, relative for gradients.
fn adapter_errors(folder: &Path, dtype: DType) -> Result<Vec<(&'static str, f32)>> {
    let reference = Reference::read(folder)?;
    let expected = candle_core::safetensors::load(folder.join("expected.safetensors"), &Device::Cpu)?;
    let model = reference.model(&folder.join("adapter"), dtype)?;
    let prompts = reference.prompts(&model, folder)?;
    let logits = |(index, case): (usize, &Case)| {
        let logits = model.logits(&prompts[index], &case.replies.last().unwrap().tokens)?;
        largest_difference(&logits, &expected[&format!("logits.{index}")])
    };
    let logits = reference.cases.iter().enumerate().map(logits).collect::<Result<Vec<_>>>()?;
    let (log_probs, gradients) = reference.gradients(&model, &prompts)?;
    assert_eq!(gradients.len() + reference.cases.len(), expected.len());
    let replies = reference.cases.iter().flat_map(|case| &case.replies);
    let log_probs = log_probs.iter().flatten().zip(replies.flat_map(|reply| &reply.log_probs));
    Ok(vec![
        ("logits", worst(logits)),
        ("log-probabilities", worst(log_probs.map(|(actual, expected)| actual - expected))),
        ("LoRA gradients", gradient_error(&gradients, &expected)?),
    ])
}

/// The names of the tensors that `parts` train, and their gradients' error.
fn full_error(folder: &Path, dtype: DType, parts: &[Part]) -> Result<(Vec<String>, f32)> {
    let reference = Reference::read(folder)?;
    let expected = candle_core::safetensors::load(folder.join(FULL), &Device::Cpu)?;
    let mut model = reference.model(&folder.join("model"), dtype)?;
    model.unfreeze(parts)?;
    let (_, gradients) = reference.gradients(&model, &reference.prompts(&model, folder)?)?;
    assert_eq!(gradients.len() == expected.len(), parts == Part::ALL);
    Ok((gradients.keys().cloned().collect(), gradient_error(&gradients, &expected)?))
}

fn assert_parity(folder: &Path, dtype: DType, tolerance: f32) -> Result<()> {
    let mut errors = adapter_errors(folder, dtype)?;
    if folder.join(FULL).exists() {
        errors.push(("full gradients", full_error(folder, dtype, &Part::ALL)?.1));
    }
    println!("{} in {dtype:?}: {errors:?}", folder.display());
    assert!(errors.iter().all(|&(_, error)| error < tolerance), "{errors:?}");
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
fn the_projector_and_the_tower_each_train_without_the_other() -> Result<()> {
    for name in ["llama", "qwen2_5_vl", "qwen3_vl"] {
        for part in [Part::Projector, Part::Tower] {
            let folder = Path::new("tests/fixtures").join(name);
            let (mut names, error) = full_error(&folder, DType::F32, &[Part::Decoder, part])?;
            names.retain(|name| {
                !["text_model", "language_model", "lm_head"].iter().any(|word| name.contains(word))
            });
            let is_projector = |name: &String| name.contains("merger") || name.contains("connector");
            assert!(
                !names.is_empty() && names.iter().all(|name| is_projector(name) == (part == Part::Projector))
            );
            assert!(error < 1e-3, "{name}, {part:?}: {error}");
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs SAMESIGHT_REFERENCE, a folder that checks/reference.py wrote for another model"]
fn another_model_matches_transformers() -> Result<()> {
    assert_parity(Path::new(&std::env::var("SAMESIGHT_REFERENCE")?), DType::F32, 1e-3)
}
