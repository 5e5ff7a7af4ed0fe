//! The options of a run, each defined once for the flag, the config file and the saved config.

use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser;
use clap::{Args, FromArgMatches, ValueEnum};
use samesight_model::{Cutoff, Sampling};
use serde::Serialize;

use super::advantage::{Divisor, Scope};
use super::methods::{
    Accuracy, CommandOptions, Cycle, Format, Method, Pair, Pairing, Paths, Random, Rule, Unrewarded, Vote,
    Voters,
};
use super::objective::{Loss, ObjectiveOptions};
use super::tuning::TuningOptions;
use crate::data::View;
use crate::generate::cycles::CycleOptions;
use crate::generate::propose::BareImageOptions;
use crate::local::{ADAPTER_FOLDER, MODEL_FOLDER};
use crate::prompt::PromptStyle;

const PAPER_GAMMA: f32 = 0.5;
const LORA_RATE: f64 = 2e-4;
const FULL_RATE: f64 = 1e-5;
const PATIENCE: usize = 4;
const PAPER_GROUP: usize = 8;
/// Short replies mostly merge in the tree, and more of them find the rare right answer.
const SHORT_REPLY_GROUP: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum MethodName {
    /// ConVLM: accuracy plus consistency between equivalent questions
    Pair,
    /// R-C2: cycles between the image and text views; needs no labels
    Cycle,
    /// The majority of the rollouts as the label; needs no labels
    Vote,
    /// A control: the accuracy reward alone
    Accuracy,
    /// A control: a reward for answering in the form asked for
    Format,
    /// A control: random rewards
    Random,
    /// Only the reward of --reward-command
    Command,
}

pub(super) fn count(range: std::ops::RangeInclusive<u64>) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(range)
}

#[derive(Clone, Debug, Args, Serialize)]
#[command(next_help_heading = "Training")]
#[serde(rename_all = "kebab-case")]
pub struct TrainOptions {
    /// The reward
    #[arg(long, required = false, required_unless_present = "reward_command")]
    #[arg(default_value_if("reward_command", clap::builder::ArgPredicate::IsPresent, "command"))]
    pub method: MethodName,
    /// Steps, at most
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = count(1..=100_000_000))]
    pub steps: usize,
    /// Records per step
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = count(1..=65_536))]
    pub batch: usize,
    /// Rollouts per prompt; equal ones cost nothing extra [default: 32, or 8 with --reasoning]
    #[arg(long, value_name = "N", value_parser = count(1..=1024))]
    pub group: Option<usize>,
    /// The learning rate [default: 2e-4, or 1e-5 with --full]
    #[arg(long)]
    pub lr: Option<f64>,
    /// AdamW's weight decay
    #[arg(long, value_name = "X", default_value_t = 0.0)]
    pub weight_decay: f64,
    /// Longer gradients are scaled down to this length
    #[arg(long, value_name = "X", default_value_t = 1.0)]
    pub max_grad_norm: f64,
    /// The temperature of the rollouts
    #[arg(long, value_name = "T", default_value_t = 1.0)]
    pub temperature: f64,
    /// Draw only from the likeliest tokens that together have this probability
    #[arg(long, value_name = "P", default_value_t = 1.0)]
    pub top_p: f64,
    /// Draw only from this many of the likeliest tokens; 0 is all
    #[arg(long, value_name = "K", default_value_t = 0, value_parser = count(0..=100_000_000))]
    pub top_k: usize,
    /// The adapter's rank [default: 16]
    #[arg(long, value_name = "N", value_parser = count(1..=1024))]
    pub lora_rank: Option<usize>,
    /// The update is scaled by alpha / rank [default: twice the rank]
    #[arg(long, value_name = "X")]
    pub lora_alpha: Option<f64>,
    /// The rollouts that a reward is compared with [default: question; record for --pairing group]
    #[arg(long, value_name = "SCOPE")]
    pub advantage: Option<Scope>,
    /// What a reward's distance from the mean is divided by [default: lead; none for --loss dr-grpo]
    #[arg(long, value_name = "WHAT")]
    pub divide_by: Option<Divisor>,
    /// The views to train on [default: all that a record has]
    #[arg(long, value_delimiter = ',')]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub views: Vec<View>,
    /// Decides the held-out images, the order of records, the adapter's start and the rollouts
    #[arg(long, value_name = "S", default_value_t = 0, value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    pub seed: u64,
    /// Steps between checkpoints, which --resume goes on from [default: as --validate-every]
    #[arg(long, value_name = "N", value_parser = count(1..=100_000_000))]
    pub save_every: Option<usize>,
    #[command(flatten)]
    #[serde(flatten)]
    pub tuning: TuningOptions,
    #[command(flatten)]
    #[serde(flatten)]
    pub objective: ObjectiveOptions,

    /// Data to validate on, or `none` [default: a tenth of the images, held out]
    #[arg(long, value_name = "DATA|none", value_hint = clap::ValueHint::AnyPath, help_heading = "Validation")]
    pub validation: Option<String>,
    /// Steps between validations; the best one's weights are kept
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = count(1..=100_000_000), help_heading = "Validation")]
    pub validate_every: usize,
    /// Stop after this many validations in a row below the best; 0 never stops early [default: 4]
    #[arg(long, value_name = "N", help_heading = "Validation")]
    pub patience: Option<usize>,

    /// The weight of the consistency reward [default: 0.5]
    #[arg(long, value_name = "X", help_heading = "--method pair")]
    pub gamma: Option<f64>,
    /// When two replies are consistent [default: parity]
    #[arg(long, value_name = "RULE", help_heading = "--method pair")]
    pub consistency: Option<Rule>,
    /// The other question's rollouts that a reply is held against [default: sample]
    #[arg(long, help_heading = "--method pair")]
    pub pairing: Option<Pairing>,

    /// Whose answers are counted [default: pooled]
    #[arg(long, help_heading = "--method vote")]
    pub voters: Option<Voters>,

    /// The paths from the backward to the forward view [default: mixed]
    #[arg(long, help_heading = "--method cycle")]
    pub paths: Option<Paths>,
    /// The share of each batch that is drawn from records whose views disagree [default: as they come]
    #[arg(long, value_name = "SHARE", help_heading = "--method cycle")]
    pub disagree_share: Option<f64>,
    /// Make the cycles afresh with the current policy every N steps [default: once]
    #[arg(long, value_name = "N", value_parser = count(1..=100_000_000), help_heading = "--method cycle")]
    pub refresh_every: Option<usize>,
    #[command(flatten, next_help_heading = "--method cycle")]
    #[serde(flatten)]
    pub cycles: CycleOptions,

    #[command(flatten)]
    #[serde(flatten)]
    pub bare: BareImageOptions,

    #[command(flatten, next_help_heading = "Your own reward")]
    #[serde(flatten)]
    pub command: CommandOptions,

    #[command(flatten)]
    #[serde(flatten)]
    pub style: PromptStyle,
}

impl TrainOptions {
    /// The defaults of `samesight train`.
    pub fn new(method: MethodName) -> Self {
        let matches =
            Self::augment_args(clap::Command::new("train")).get_matches_from(["train", "--method=pair"]);
        Self { method, ..Self::from_arg_matches(&matches).expect("only the method is required") }
    }

    fn pair(&self) -> Pair {
        let (rule, pairing) = (self.consistency.unwrap_or_default(), self.pairing.unwrap_or_default());
        Pair { gamma: self.gamma.map_or(PAPER_GAMMA, |gamma| gamma as f32), rule, pairing }
    }

    pub fn trains_on(&self, view: View) -> bool {
        self.views.is_empty() || self.views.contains(&view)
    }

    pub fn patience(&self) -> usize {
        self.patience.unwrap_or(PATIENCE)
    }

    pub fn save_every(&self) -> usize {
        self.save_every.unwrap_or(self.validate_every)
    }

    /// Where a run keeps the weights to use, within its folder.
    pub fn weights_folder(&self) -> &'static str {
        if self.tuning.full { MODEL_FOLDER } else { ADAPTER_FOLDER }
    }

    pub fn lr(&self) -> f64 {
        self.lr.unwrap_or(if self.tuning.full { FULL_RATE } else { LORA_RATE })
    }

    pub fn divisor(&self) -> Divisor {
        self.divide_by.unwrap_or(if self.objective.loss == Loss::DrGrpo {
            Divisor::None
        } else {
            Divisor::Lead
        })
    }

    pub fn sampling(&self) -> Sampling {
        let cutoff = Cutoff { top_p: self.top_p as f32, top_k: self.top_k };
        Sampling { cutoff, ..(&self.style.decoding(self.temperature as f32)).into() }
    }

    pub fn group(&self) -> usize {
        self.group.unwrap_or(if self.style.reasoning { PAPER_GROUP } else { SHORT_REPLY_GROUP })
    }

    pub fn scope(&self) -> Scope {
        self.advantage.unwrap_or(if self.pair().vanishes_within_a_question() {
            Scope::Record
        } else {
            Scope::Question
        })
    }

    /// Starts the reward command, if there is one.
    pub fn build_method(&self) -> Result<Box<dyn Method>> {
        self.command.wrap(match self.method {
            MethodName::Pair => Box::new(self.pair()),
            MethodName::Cycle => Box::new(Cycle {
                paths: self.paths.unwrap_or_default(),
                backward: self.cycles.backward_views(),
            }),
            MethodName::Vote => Box::new(Vote(self.voters.unwrap_or_default())),
            MethodName::Accuracy => Box::new(Accuracy),
            MethodName::Format => Box::new(Format { reasoning: self.style.reasoning }),
            MethodName::Random => Box::new(Random),
            MethodName::Command => Box::new(Unrewarded),
        })
    }

    /// Refuses values out of range, and options that would silently do nothing.
    pub fn check(&self) -> Result<()> {
        let positive = [
            ("lr", self.lr),
            ("max-grad-norm", Some(self.max_grad_norm)),
            ("temperature", Some(self.temperature)),
            ("lora-alpha", self.lora_alpha),
        ];
        for (flag, value) in positive.into_iter().filter_map(|(flag, value)| Some((flag, value?))) {
            ensure!(value > 0.0 && value.is_finite(), "--{flag} must be above 0, not {value}");
        }
        for (flag, value) in [("weight-decay", self.weight_decay), ("gamma", self.gamma.unwrap_or(0.0))] {
            ensure!(value >= 0.0 && value.is_finite(), "--{flag} must be 0 or more, not {value}");
        }
        ensure!(
            self.disagree_share.is_none_or(|share| (0.0..=1.0).contains(&share)),
            "--disagree-share must be from 0 to 1"
        );

        ensure!(
            self.top_p > 0.0 && self.top_p <= 1.0,
            "--top-p must be above 0 and at most 1, not {}",
            self.top_p
        );
        ensure!(
            self.top_k != 1,
            "with --top-k 1 all rollouts of a prompt are equal; raise it, or use 0 for all tokens"
        );
        self.tuning.check()?;
        self.objective.check()?;
        ensure!(
            !self.tuning.full || (self.lora_rank.is_none() && self.lora_alpha.is_none()),
            "--full trains no adapter, so --lora-rank and --lora-alpha would do nothing"
        );
        ensure!(
            self.method != MethodName::Command || self.command.reward_command.is_some(),
            "--method command needs --reward-command"
        );

        let is_validated = self.validation.as_deref() != Some("none");
        ensure!(is_validated || self.patience.is_none(), "--patience needs validation");
        let decoding = self.style.decoding(0.0);
        ensure!(
            decoding.max_new_tokens >= decoding.min_new_tokens,
            "--max-new-tokens is below --min-new-tokens"
        );

        let of_pair = self.gamma.is_some() || self.consistency.is_some() || self.pairing.is_some();
        let of_cycle = self.paths.is_some()
            || self.disagree_share.is_some()
            || self.refresh_every.is_some()
            || self.cycles != CycleOptions::default();
        for (given, method, name) in [
            (of_pair, MethodName::Pair, "pair"),
            (self.voters.is_some(), MethodName::Vote, "vote"),
            (of_cycle, MethodName::Cycle, "cycle"),
        ] {
            ensure!(
                !given || self.method == method,
                "an option of --method {name} was given with another method; see `samesight train --help`"
            );
        }
        if self.scope() == Scope::Question {
            ensure!(
                self.group() > 1,
                "with --group 1 a rollout has no other to be compared with; raise it, or widen --advantage"
            );
            ensure!(
                !self.pair().vanishes_within_a_question(),
                "with --pairing group and --advantage question, this consistency reward cancels out and only accuracy is \
                 trained; use --advantage record or batch, or --consistency mapped"
            );
        }
        ensure!(
            self.trains_on(View::Text) || self.voters != Some(Voters::Text),
            "--voters text needs the text view among --views"
        );
        Ok(())
    }
}
