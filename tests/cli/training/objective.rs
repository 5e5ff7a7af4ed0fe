//! Full fine-tuning, and the options of the loss.

use std::collections::{HashMap, HashSet};

use clap::Parser;
use samesight::data::{Dataset, Record};
use samesight::local::LocalModel;
use samesight::train::methods::{Group, Method};
use samesight::train::{TrainConfig, train_model};
use samesight_model::{DType, Device, Tensor};

use super::*;

const RUN: &str = "train data.jsonl --model TINY --method random --steps 3 --batch 2 --group 4 \
                   --max-new-tokens 3 --image-size 32 --validation none --overwrite";

fn tensors(file: PathBuf) -> HashMap<String, Tensor> {
    candle_core::safetensors::load(file, &Device::Cpu).unwrap()
}

/// How far each of the tiny model's tensors has moved at most.
fn changes(project: &Project, model: &str) -> HashMap<String, f32> {
    let (base, trained) = (Path::new(TINY_MODEL), project.path(model));
    let [base, trained] = [base, &trained].map(|folder| tensors(folder.join("model.safetensors")));
    assert_eq!(base.len(), trained.len());
    let change =
        |name: &str| (trained[name].to_dtype(DType::F32)? - &base[name])?.abs()?.max_all()?.to_scalar();
    base.keys().map(|name| (name.clone(), change(name).unwrap())).collect()
}

fn column(project: &Project, run: &str, name: &str) -> Vec<f64> {
    project.lines(&format!("{run}/log.jsonl")).iter().map(|line| line[name].as_f64().unwrap()).collect()
}

#[test]
fn full_tuning_learns_and_its_run_and_exports_are_models() {
    let project = Project::new();
    project.run(
        "train data.jsonl --model TINY --method pair --full --unfreeze projector,tower --views image --steps 60 \
         --batch 6 --group 128 --lr 2e-3 --max-new-tokens 1 --image-size 32 --validation data.jsonl --out run",
    );
    assert_eq!(metric(&project, "run/before", "robust_accuracy"), 0.0);
    assert_eq!(metric(&project, "run/after", "robust_accuracy"), 1.0);
    project.run("export run --out merged");
    assert!(project.run("export run --out half --dtype bf16").contains("bfloat16"));
    assert!(
        tensors(project.path("half/model.safetensors")).values().all(|tensor| tensor.dtype() == DType::BF16)
    );
    for model in ["run", "merged", "half"] {
        let printed =
            project.run(&format!("eval data.jsonl --model {model} --views image --out e --overwrite"));
        assert!(printed.contains("at 32 pixels"), "{printed}");
        assert_eq!(metric(&project, "e", "robust_accuracy"), 1.0, "{model}");
    }
    project.assert_refused("export run --out run/model --overwrite", &["another --out"]);
    project.run(&format!("{} --out adapted", RUN.replace("TINY", "run")));
}

#[test]
fn only_what_is_unfrozen_moves_and_updates_below_a_bf16_step_reach_the_export() {
    let project = Project::new();
    for (unfreeze, frozen) in [
        ("", &["connector", "vision_model"][..]),
        (" --unfreeze projector", &["vision_model"]),
        (" --unfreeze tower", &["connector"]),
    ] {
        project.run(&format!("{RUN} --full{unfreeze} --dtype bf16 --lr 1e-6 --out run"));
        project.run("export run --out merged --overwrite");
        for (name, change) in changes(&project, "merged") {
            let is_frozen = frozen.iter().any(|word| name.contains(word));
            assert!(
                if is_frozen { change == 0.0 } else { change > 0.0 && change < 4e-6 },
                "{name}: {change}"
            );
        }
    }
}

#[test]
fn every_option_of_the_objective_changes_what_is_learnt() {
    let project = Project::new();
    let variants = [
        "--seed 0",
        "--updates 2",
        "--updates 2 --clip 0.01",
        "--updates 2 --clip-high 0.01",
        "--updates 2 --loss gspo",
        "--updates 2 --loss dapo",
        "--loss dr-grpo",
        "--kl 0.5",
        "--top-p 0.5",
        "--top-k 5",
        "--warmup 2",
        "--schedule linear",
        "--schedule cosine",
        "--max-grad-norm 1000",
    ];
    let mut seen = HashSet::new();
    for variant in variants {
        project.run(&format!("{RUN} --lr 1e-2 {variant} --out run"));
        assert!(seen.insert(project.weights("run")), "{variant}");
    }
}

#[test]
fn the_ratio_starts_at_one_and_the_kl_term_holds_the_model_back() {
    let project = Project::new();
    for tuning in ["--lora-rank 4", "--full --unfreeze projector,tower"] {
        let drift = |beta: f64| {
            let run = RUN.replace("--steps 3", "--steps 12");
            project.run(&format!(
                "{run} {tuning} --lr 2e-3 --temperature 0.7 --top-p 0.95 --kl {beta} --out run"
            ));
            assert!(column(&project, "run", "log_prob_gap").iter().all(|&gap| gap < 1e-4));
            let kl = column(&project, "run", "kl");
            assert_eq!(kl[0], 0.0);
            kl[6..].iter().sum::<f64>()
        };
        let (loose, held) = (drift(1e-6), drift(100.0));
        assert!(held > 0.0 && held < loose / 2.0, "{tuning}: {held} and {loose}");
    }
}

#[test]
fn replies_that_reason_are_trained_on_and_an_adapter_exports_in_bf16() {
    let project = Project::new();
    let run = RUN.replace("--max-new-tokens 3", "--reasoning --max-new-tokens 24");
    project.run(&format!("{run} --updates 2 --lr 1e-2 --out run"));
    assert!(column(&project, "run", "clipped_share").iter().all(|&share| share > 0.0 && share <= 0.5));
    project.run("export run --dtype bf16 --out merged");
    assert!(changes(&project, "merged")["model.text_model.layers.0.mlp.up_proj.weight"] > 0.01);
    project.run("ask --model merged --image images/0.png What?");
}

/// A reward that is not finite for half of the rollouts.
struct Unruly;

impl Method for Unruly {
    fn rewards(&self, _: &Record, group: &Group, _: &[Group]) -> Vec<f32> {
        let rewards = [f32::NAN, f32::INFINITY, 0.0, 1.0];
        group.rollouts.iter().map(|rollout| rewards[rollout.seed as usize % 4]).collect()
    }
}

#[test]
fn nan_rewards_and_replies_that_are_all_cut_off_leave_the_state_finite() -> anyhow::Result<()> {
    #[derive(Parser)]
    struct Train {
        #[command(flatten)]
        config: TrainConfig,
    }
    let project = Project::new();
    let options = "--method random --full --steps 3 --group 8 --min-new-tokens 2 --max-new-tokens 2 --updates 2 \
                   --kl 0.1 --lr 0.05 --validation none";
    let data = project.path("data.jsonl").display().to_string();
    let Train { config } =
        Train::parse_from(["train", &data, "--model", TINY_MODEL].into_iter().chain(options.split(' ')));
    let mut policy = LocalModel::open(TINY_MODEL, Some(32), &config.local)?;
    train_model(&mut policy, &Dataset::open(&config.data, &[])?, &Unruly, &config, &project.path("run"))?;

    assert_eq!(column(&project, "run", "truncated"), [1.0; 3]);
    assert!(column(&project, "run", "grad_norm").iter().all(|&norm| norm > 0.0));
    assert!(column(&project, "run", "reward").iter().all(|reward| (0.0..1.0).contains(reward)));
    for row in ["weights", "mean", "square"] {
        for tensor in tensors(project.path(format!("run/checkpoints/step-3/{row}-1.safetensors"))).values() {
            assert!(tensor.flatten_all()?.to_vec1::<f32>()?.into_iter().all(f32::is_finite));
        }
    }
    Ok(())
}
