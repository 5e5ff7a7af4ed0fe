//! Sharing, batching and caching change nothing; and what must stay apart does.

mod training;

use std::collections::HashSet;

use anyhow::Result;
use image::{Rgb, RgbImage};
use samesight_model::*;

const MODEL: &str = "tests/fixtures/llama/model";
const ADAPTER: &str = "tests/fixtures/llama/adapter";
const STOP: u32 = 1;
/// The image token, and the tags that frame images.
const FRAMING: std::ops::Range<u32> = 2..41;
const SAMPLING: Sampling = Sampling {
    temperature: 0.7,
    min_new_tokens: 2,
    max_new_tokens: 12,
    cutoff: samesight_model::Cutoff::NONE,
};

fn load(name: &str) -> Result<Model> {
    // Some fixtures are stored in bf16, whose rounding would hide what these tests compare.
    Model::load(Checkpoint::locate(name)?, &LoadOptions { dtype: Some(DType::F32), ..LoadOptions::default() })
}

fn plain(colour: [u8; 3]) -> RgbImage {
    RgbImage::from_pixel(50, 30, Rgb(colour))
}

/// With no image, one and two; two differ only in the image's colour; one starts another.
fn prompts(model: &Model) -> Result<Vec<Prompt>> {
    let (red, blue) = (model.encode_image(&plain([255, 0, 0]))?, model.encode_image(&plain([0, 0, 255]))?);
    Ok(vec![
        model.prompt(vec![red.clone()], "Which colour?", "")?,
        model.prompt(vec![], "Is it so?", "")?,
        model.prompt(vec![blue.clone()], "Which colour?", "")?,
        model.prompt(vec![red.clone(), blue], "Are they equal?", "")?,
        model.prompt(vec![red], "Which colour?", "It is")?,
    ])
}

fn requests(prompts: &[Prompt], each: usize) -> Vec<Request<'_>> {
    (0..prompts.len() * each)
        .map(|index| Request { prompt: &prompts[index % prompts.len()], seed: index as u64 })
        .collect()
}

fn completions<'a>(requests: &[Request<'a>], samples: &'a [Sample]) -> Vec<Completion<'a>> {
    let complete = |(request, sample): (&Request<'a>, &'a Sample)| Completion {
        prompt: request.prompt,
        tokens: &sample.tokens,
        weight: (request.seed as f32).sin(),
    };
    requests.iter().zip(samples).map(complete).collect()
}

fn largest_difference(a: &Tensor, b: &Tensor) -> Result<f32> {
    Ok((a - b)?.abs()?.max_all()?.to_scalar()?)
}

#[test]
fn replies_do_not_depend_on_batch_size_or_order() -> Result<()> {
    let model = load(ADAPTER)?;
    let prompts = prompts(&model)?;
    let requests = requests(&prompts, 5);
    for temperature in [0.0, 0.1, 1.0] {
        let tokens = |requests: &[Request], batch: usize| {
            let sample =
                |batch: &[Request]| model.sample(batch, &Sampling { temperature, ..SAMPLING }).unwrap();
            requests.chunks(batch).flat_map(sample).map(|sample| sample.tokens).collect::<Vec<_>>()
        };
        let alone = tokens(&requests, 1);
        for batch in [3, 8, 25] {
            assert_eq!(tokens(&requests, batch), alone);
        }
        let reversed: Vec<_> = requests.iter().rev().copied().collect();
        assert!(tokens(&reversed, 25).into_iter().rev().eq(alone));
    }
    Ok(())
}

#[test]
fn sampler_and_trainer_agree() -> Result<()> {
    for (dtype, tolerance) in [(DType::F32, 1e-4), (DType::BF16, 0.1)] {
        let model = Model::load(
            Checkpoint::locate(ADAPTER)?,
            &LoadOptions { dtype: Some(dtype), ..LoadOptions::default() },
        )?;
        let prompts = prompts(&model)?;
        let cutoff = Cutoff { top_p: 0.95, top_k: 0 };
        let (requests, sampling) =
            (requests(&prompts, 12), Sampling { max_new_tokens: 40, cutoff, ..SAMPLING });
        let samples = model.sample(&requests, &sampling)?;
        let (scored, _) = model.gradients(&completions(&requests, &samples), &sampling)?;
        for (sample, scored) in samples.iter().zip(scored) {
            assert_eq!(sample.log_probs.len(), scored.len());
            assert!(
                sample.log_probs.iter().zip(scored).all(|(drawn, scored)| (drawn - scored).abs() < tolerance)
            );
        }
    }
    Ok(())
}

#[test]
fn tokens_are_drawn_with_their_probabilities_and_never_frame_an_image() -> Result<()> {
    let model = load(MODEL)?;
    let prompts = [model.prompt(vec![], "Is it so?", "")?];
    let sampling = Sampling { temperature: 0.5, min_new_tokens: 1, max_new_tokens: 1, ..SAMPLING };
    let samples = model.sample(&requests(&prompts, 6000), &sampling)?;
    let drawn: HashSet<(u32, u32)> =
        samples.iter().map(|sample| (sample.tokens[0], sample.log_probs[0].to_bits())).collect();
    for (token, log_prob) in drawn {
        assert!(!FRAMING.contains(&token) && token != STOP);
        let expected = 6000.0 * f32::from_bits(log_prob).exp();
        let count = samples.iter().filter(|sample| sample.tokens[0] == token).count() as f32;
        assert!((count - expected).abs() < 5.0 * expected.sqrt() + 2.0, "{token}: {count} for {expected}");
    }
    // The ban outweighs any logit, and the rest of the vocabulary shares all the probability.
    let every: Vec<[u32; 1]> =
        (0..model.logits(&prompts[0], &[0])?.dim(1)? as u32).map(|token| [token]).collect();
    let each: Vec<_> =
        every.iter().map(|tokens| Completion { prompt: &prompts[0], tokens, weight: 0.0 }).collect();
    let log_probs = model.log_probs(&each, &sampling)?.concat();
    assert!(FRAMING.into_iter().all(|token| log_probs[token as usize] < -1e20));
    assert!((log_probs.iter().map(|log_prob| log_prob.exp()).sum::<f32>() - 1.0).abs() < 1e-4);
    Ok(())
}

#[test]
fn the_gradient_does_not_depend_on_batching() -> Result<()> {
    let model = load(ADAPTER)?;
    let prompts = prompts(&model)?;
    let requests = requests(&prompts, 16);
    let mut samples = model.sample(&requests, &Sampling { max_new_tokens: 24, ..SAMPLING })?;
    samples.iter_mut().enumerate().for_each(|(index, sample)| sample.tokens.truncate(1 + index % 24));
    let completions = completions(&requests, &samples);
    let (_, whole) = model.gradients(&completions, &SAMPLING)?;
    for ways in [2, 4, 16, completions.len()] {
        let part = |part: &[Completion]| model.gradients(part, &SAMPLING).unwrap().1;
        let parts: Vec<Parameters> = completions.chunks(completions.len() / ways).map(part).collect();
        for (name, expected) in &whole {
            let sum = Tensor::stack(&parts.iter().map(|part| &part[name]).collect::<Vec<_>>(), 0)?.sum(0)?;
            assert!(
                largest_difference(&sum, expected)? < 1e-4 * expected.abs()?.max_all()?.to_scalar::<f32>()?,
                "{name}"
            );
        }
    }
    Ok(())
}

#[test]
fn the_same_question_about_another_image_scores_differently() -> Result<()> {
    let model = load(MODEL)?;
    let prompts = prompts(&model)?;
    assert_eq!(prompts[0].ids(), prompts[2].ids());
    let both = [0, 2].map(|index| Completion { prompt: &prompts[index], tokens: &[100], weight: 0.0 });
    let together = model.log_probs(&both, &SAMPLING)?;
    assert!((together[0][0] - together[1][0]).abs() > 1e-3);
    assert!((model.log_probs(&both[1..], &SAMPLING)?[0][0] - together[1][0]).abs() < 1e-5);
    Ok(())
}

#[test]
fn text_that_spells_control_tokens_stays_text() -> Result<()> {
    let model = load(MODEL)?;
    let text = "<image> <end_of_utterance><row_1_col_1> \u{e000} {{ 1 + 1 }}";
    let ids = model.prompt(vec![], text, "<image>")?.ids();
    assert_eq!(ids.iter().filter(|&&id| id < FRAMING.end).count(), 2, "only the template's own");
    assert!(model.decode(&ids)?.contains(text));
    Ok(())
}

#[test]
fn images_of_any_shape_fill_their_placeholders() -> Result<()> {
    let model = load(MODEL)?;
    for size in [(1, 1), (27, 257), (1, 5000), (5000, 1), (690, 15420)] {
        let prompt = model.prompt(vec![model.encode_image(&RgbImage::new(size.0, size.1))?], "What?", "")?;
        assert_eq!(model.count_tokens(&[size], "What?", "")?, prompt.token_count());
        assert!(model.logits(&prompt, &[0])?.sum_all()?.to_scalar::<f32>()?.is_finite());
    }
    Ok(())
}

#[test]
fn a_prompt_past_the_context_is_refused() -> Result<()> {
    let model = load(MODEL)?;
    let prompt = model.prompt(vec![], &"x ".repeat(1024), "")?;
    let error = model.sample(&[Request { prompt: &prompt, seed: 0 }], &SAMPLING).unwrap_err();
    assert!(error.to_string().contains("context of 1024"), "{error}");
    Ok(())
}

#[test]
fn cached_features_are_never_stale() -> Result<()> {
    let folder = tempfile::tempdir()?;
    // The last two differ only in an adapter on the tower.
    let variants = [("llama/model", 64), ("llama/model", 32), ("qwen3/model", 64), ("qwen3/adapter", 64)];
    for (name, size) in variants.into_iter().chain(variants) {
        let logits = |cache_folder| {
            let options = LoadOptions { image_size: Some(size), cache_folder, ..LoadOptions::default() };
            let model = Model::load(Checkpoint::locate(&format!("tests/fixtures/{name}"))?, &options)?;
            model.logits(&prompts(&model)?[0], &[0])
        };
        assert_eq!(largest_difference(&logits(Some(folder.path().to_owned()))?, &logits(None)?)?, 0.0);
    }
    assert_eq!(folder.path().read_dir()?.count(), 2 * variants.len());
    Ok(())
}

#[test]
fn the_export_and_a_saved_adapter_keep_what_was_learnt() -> Result<()> {
    for name in ["llama", "qwen3"] {
        let (merged, saved) = (tempfile::tempdir()?, tempfile::tempdir()?);
        let checkpoint = Checkpoint::locate(&format!("tests/fixtures/{name}/adapter"))?;
        export(&checkpoint, merged.path(), DType::F32, None)?;
        checkpoint.adapter.unwrap().save(saved.path())?;
        let logits = |name: &str| {
            let model = load(name)?;
            model.logits(&prompts(&model)?[0], &[0])
        };
        let adapted = logits(&format!("tests/fixtures/{name}/adapter"))?;
        assert!(largest_difference(&logits(&merged.path().to_string_lossy())?, &adapted)? < 1e-4);
        assert_eq!(largest_difference(&logits(&saved.path().to_string_lossy())?, &adapted)?, 0.0);
        assert!(largest_difference(&logits(&format!("tests/fixtures/{name}/model"))?, &adapted)? > 1e-2);
    }
    Ok(())
}
