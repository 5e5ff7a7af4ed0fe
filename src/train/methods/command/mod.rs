//! A user's own reward, from a program that gets a record with all its replies as a JSON line.

mod process;

use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use self::process::Process;
use super::{Ask, Group, Method, Rewards};
use crate::data::{Record, TextView};

/// Time for a reward model to load, too.
const DEFAULT_TIMEOUT_SECONDS: u64 = 600;
const QUOTED_CHARS: usize = 100;

#[derive(Clone, Debug, Default, clap::Args, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct CommandOptions {
    /// A program that reads a record with its replies as a JSON line and prints their rewards, as in
    /// "python3 reward.py". With another --method, it is given that method's rewards to change
    #[arg(long, value_name = "COMMAND")]
    pub reward_command: Option<String>,
    /// How long it may take over one record [default: 600]
    #[arg(long, value_name = "SECONDS", requires = "reward_command", value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    pub reward_timeout: Option<u64>,
}

impl CommandOptions {
    /// `method`, with the command's rewards in place of its own where there is a command.
    pub fn wrap(&self, method: Box<dyn Method>) -> Result<Box<dyn Method>> {
        let Some(command) = &self.reward_command else { return Ok(method) };
        let timeout = Duration::from_secs(self.reward_timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS));
        Ok(Box::new(Command { method, process: Mutex::new(Process::start(command, timeout)?) }))
    }
}

/// What `--method command` wraps: every question in every view, with its labels, and no reward yet.
pub struct Unrewarded;

impl Method for Unrewarded {
    fn reads_labels(&self) -> bool {
        true
    }

    fn rewards(&self, _: &Record, group: &Group, _: &[Group]) -> Vec<f32> {
        vec![0.0; group.rollouts.len()]
    }
}

struct Command {
    /// Chooses the prompts, and proposes rewards.
    method: Box<dyn Method>,
    process: Mutex<Process>,
}

impl Method for Command {
    fn reads_labels(&self) -> bool {
        self.method.reads_labels()
    }

    fn check(&self, record: &Record) -> Result<()> {
        self.method.check(record)
    }

    fn wants(&self, record: &Record, ask: Ask) -> bool {
        self.method.wants(record, ask)
    }

    fn path(&self, record: &Record, ask: Ask) -> String {
        self.method.path(record, ask)
    }

    /// Those that the command is given to change.
    fn rewards(&self, record: &Record, group: &Group, groups: &[Group]) -> Vec<f32> {
        self.method.rewards(record, group, groups)
    }

    fn record_rewards(&self, record: &Record, groups: &[Group]) -> Result<Rewards> {
        let replies = replies_json(record, groups, &self.method.record_rewards(record, groups)?);
        // Images inside a data file get files of their own while the command looks at them.
        let scratch = tempfile::tempdir()?;
        let request = json!({"record": record_json(record, scratch.path())?, "replies": replies});
        let printed = self.process.lock().expect("no holder panics").ask(request.to_string())?;
        let mut rewards = read_rewards(&printed, replies.len())?.into_iter();
        Ok(groups.iter().map(|group| rewards.by_ref().take(group.rollouts.len()).collect()).collect())
    }
}

/// As in a data file, but with the text view inline and with paths that hold from any folder.
fn record_json(record: &Record, scratch: &std::path::Path) -> Result<Value> {
    let mut images = Vec::new();
    for image in &record.images {
        images.push(std::path::absolute(image.to_file(scratch)?)?.display().to_string());
    }
    let inline = Record { text: record.text_view()?.map(TextView::Inline), ..record.clone() };
    Ok(inline.to_json(&images, None))
}

/// The fields are named as in `predictions.jsonl`.
fn replies_json(record: &Record, groups: &[Group], proposed: &Rewards) -> Vec<Value> {
    let mut replies = Vec::new();
    for (Group { ask, rollouts }, rewards) in groups.iter().zip(proposed) {
        let question = &record.questions[ask.question];
        replies.extend(rollouts.iter().zip(rewards).map(|(rollout, reward)| {
            json!({
                "question_index": ask.question,
                "view": ask.view,
                "response": rollout.text,
                "token_ids": rollout.tokens,
                "answer": rollout.answer,
                "correct": (!question.answer.is_empty()).then(|| rollout.is_correct(question)),
                "reward": reward,
            })
        }));
    }
    replies
}

fn read_rewards(printed: &str, count: usize) -> Result<Vec<f32>> {
    let reward = |value: &Value| {
        let number = value.as_f64().or(value.as_bool().map(f64::from))?;
        Some(number as f32).filter(|number| number.is_finite())
    };
    let values = serde_json::from_str::<Vec<Value>>(printed).ok();
    let rewards: Vec<_> = values.and_then(|values| values.iter().map(reward).collect()).with_context(|| {
        format!(
            "--reward-command printed {}, which is not a JSON list of finite numbers; print anything else to stderr",
            quoted(printed)
        )
    })?;
    let given = rewards.len();
    ensure!(
        given == count,
        "--reward-command gave {given} rewards for {count} replies; give one for each, in order"
    );
    Ok(rewards)
}

fn quoted(line: &str) -> String {
    format!("{:?}", line.trim_end().chars().take(QUOTED_CHARS).collect::<String>())
}
