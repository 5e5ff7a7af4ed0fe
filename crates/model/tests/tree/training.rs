//! Training in full: memory, streaming and updates change only what they should.

use super::*;

/// With a tied head, and with image features at several depths.
const FAMILIES: [&str; 2] = ["tests/fixtures/qwen3/model", "tests/fixtures/qwen3_vl/model"];

fn unfrozen(name: &str, parts: &[Part]) -> Result<Model> {
    let mut model = load(name)?;
    model.unfreeze(parts).map(|()| model)
}

#[track_caller]
fn assert_close(actual: &Parameters, expected: &Parameters) -> Result<()> {
    assert!(actual.keys().eq(expected.keys()));
    for (name, expected) in expected {
        // The floor is for gradients that are 0 but for rounding, such as that of a key's bias.
        let limit = 1e-4 * expected.abs()?.max_all()?.to_scalar::<f32>()? + 1e-5;
        assert!(largest_difference(&actual[name], expected)? < limit, "{name}");
    }
    Ok(())
}

/// Scales the weights of the tensors whose names contain `word`, and returns all that is trained.
fn scale_weights(model: &mut Model, word: &str) -> Result<Parameters> {
    let mut named = Parameters::new();
    let values = model.initial_values(|slot, flat| {
        let flat = (flat * if slot.name().contains(word) { 1.5 } else { 1.0 })?;
        named.extend(slot.split(&flat)?);
        Ok(flat)
    })?;
    let mut values = values.into_iter();
    model.set_trained(|_| Ok(values.next().unwrap())).map(|()| named)
}

/// Adds up what it is given, and notes the order.
#[derive(Default)]
struct Recorder {
    passes: Option<usize>,
    order: Vec<String>,
    sums: Parameters,
}

impl Sink for Recorder {
    fn stream(&mut self, trees: usize) -> Result<Option<usize>> {
        assert!(self.passes.is_none_or(|passes| passes >= trees));
        Ok(self.passes)
    }

    fn add(&mut self, slot: &str, gradient: Tensor) -> Result<()> {
        let sum = self.sums.remove(slot).map_or(Ok(gradient.clone()), |sum| sum + gradient)?;
        self.sums.insert(slot.to_owned(), sum);
        self.order.push(slot.to_owned());
        Ok(())
    }
}

#[test]
fn recomputation_small_trees_and_few_logits_give_the_same_gradient() -> Result<()> {
    for name in FAMILIES {
        let mut model = unfrozen(name, &Part::ALL)?;
        let prompts = prompts(&model)?;
        let requests = requests(&prompts, 8);
        let samples = model.sample(&requests, &SAMPLING)?;
        let completions = completions(&requests, &samples);
        let (_, roomy) = model.gradients(&completions, &SAMPLING)?;

        let plan = model.plan_memory(Demand::default())?;
        let budget = Some(plan.weight_bytes + plan.state_bytes + 700_000);
        let tight = model.plan_memory(Demand { budget, ..Demand::default() })?;
        assert!(tight.tree_tokens < 200 && tight.logit_rows < 40, "{tight}");
        assert!(
            tight.recomputed_layers(tight.tree_tokens) > 0 && plan.recomputed_layers(plan.tree_tokens) == 0
        );
        assert_close(&model.gradients(&completions, &SAMPLING)?.1, &roomy)?;
    }
    Ok(())
}

#[test]
fn shares_with_any_images_or_none_stream_alike_and_sum_to_the_whole() -> Result<()> {
    for name in FAMILIES {
        let model = unfrozen(name, &Part::ALL)?;
        let prompts = prompts(&model)?;
        let requests = requests(&prompts, 1);
        let samples = model.sample(&requests, &SAMPLING)?;
        let completions = completions(&requests, &samples);
        let mut whole = Recorder::default();
        model.backward(&completions, &SAMPLING, None, &mut whole)?;

        let (mut streamed, mut orders) =
            (Recorder { passes: Some(2), ..Recorder::default() }, HashSet::new());
        for share in completions.chunks(1).chain([&[][..]]) {
            model.backward(share, &SAMPLING, None, &mut streamed)?;
            orders.insert(std::mem::take(&mut streamed.order));
        }
        assert_eq!(orders.len(), 1);
        assert_close(&streamed.sums, &whole.sums)?;
    }
    Ok(())
}

#[test]
fn each_token_counts_by_its_own_weight_and_those_without_any_may_be_skipped() -> Result<()> {
    let model = load(ADAPTER)?;
    let prompts = prompts(&model)?;
    let reply = |prompt: usize, tokens| Completion { prompt: &prompts[prompt], tokens, weight: 1.0 };
    let all = [reply(0, &[100, 101, 102]), reply(0, &[100, 103]), reply(1, &[104])];
    let expected = model.log_probs(&all, &SAMPLING)?;
    let weigh = |index: usize, log_probs: &[f32]| {
        assert_eq!(log_probs, expected[index]);
        [vec![1.0, 1.0, 0.0], vec![0.0; 2], vec![0.0]][index].clone()
    };
    let (mut weighed, mut cut) = (Recorder::default(), Recorder::default());
    model.backward(&all, &SAMPLING, Some(&weigh), &mut weighed)?;
    model.backward(&[reply(0, &[100, 101])], &SAMPLING, None, &mut cut)?;
    assert_close(&weighed.sums, &cut.sums)
}

#[test]
fn features_follow_a_trained_tower_or_projector_and_the_reference_does_not() -> Result<()> {
    for (part, word) in [(Part::Tower, "vision_model"), (Part::Projector, "connector")] {
        let (cache, saved) = (tempfile::tempdir()?, tempfile::tempdir()?);
        let options = LoadOptions { cache_folder: Some(cache.path().to_owned()), ..LoadOptions::default() };
        let scores = |model: &Model, prompts: &[Prompt]| {
            let scored = model
                .log_probs(&[Completion { prompt: &prompts[0], tokens: &[100], weight: 0.0 }], &SAMPLING)?;
            let sampled = model.sample(&[Request { prompt: &prompts[0], seed: 0 }], &SAMPLING)?;
            anyhow::Ok((scored, sampled))
        };
        let mut model = Model::load(Checkpoint::locate(MODEL)?, &options)?;
        let before = scores(&model, &prompts(&model)?)?;
        model.unfreeze(&[Part::Decoder, part])?;
        let (early, reference) = (prompts(&model)?, model.reference()?);
        let trained = scale_weights(&mut model, word)?;
        model.save_trained(trained, saved.path())?;

        let fresh = load(&saved.path().to_string_lossy())?;
        let after = scores(&fresh, &prompts(&fresh)?)?;
        assert_ne!(after.0, before.0);
        for prompts in [early, prompts(&model)?] {
            assert_eq!(scores(&model, &prompts)?, after);
            let completion = Completion { prompt: &prompts[0], tokens: &[100], weight: 0.0 };
            assert_eq!(model.reference_log_probs(&reference, &[completion], &SAMPLING)?, before.0);
        }
    }
    Ok(())
}

#[test]
fn sampler_policy_and_reference_all_see_the_image() -> Result<()> {
    for mut model in [load(ADAPTER)?, unfrozen(ADAPTER, &[Part::Decoder])?] {
        let (prompts, reference) = (prompts(&model)?, model.reference()?);
        let requests = [0, 2].map(|index| Request { prompt: &prompts[index], seed: 0 });
        let samples = model.sample(&requests, &SAMPLING)?;
        let completions = completions(&requests, &samples);
        let policy = model.log_probs(&completions, &SAMPLING)?;
        assert!((policy[0][0] - policy[1][0]).abs() > 1e-3);
        assert!(
            policy
                .iter()
                .zip(&samples)
                .all(|(scored, sample)| (scored[0] - sample.log_probs[0]).abs() < 1e-4)
        );

        let fingerprint = model.fingerprint().to_owned();
        scale_weights(&mut model, "layers.0")?;
        assert_ne!(model.fingerprint(), fingerprint);
        assert_eq!(model.reference_log_probs(&reference, &completions, &SAMPLING)?, policy);
        assert_ne!(model.log_probs(&completions, &SAMPLING)?, policy);
    }
    Ok(())
}

#[test]
fn unfreezing_merges_the_adapter_and_a_saved_model_keeps_it() -> Result<()> {
    for name in ["qwen3", "qwen2_5_vl"] {
        let (adapter, saved) = (format!("tests/fixtures/{name}/adapter"), tempfile::tempdir()?);
        let logits = |model: &Model| model.logits(&prompts(model)?[0], &[0]);
        let mut model = unfrozen(&adapter, &[Part::Decoder])?;
        assert!(largest_difference(&logits(&model)?, &logits(&load(&adapter)?)?)? < 1e-4);

        // The head is tied to these.
        let trained = scale_weights(&mut model, "embed_tokens")?;
        model.save_trained(trained, saved.path())?;
        assert!(
            largest_difference(&logits(&load(&saved.path().to_string_lossy())?)?, &logits(&model)?)? < 1e-5
        );
    }
    Ok(())
}
