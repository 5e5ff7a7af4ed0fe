//! What a dry run found, and how it is printed.

use std::fmt;
use std::time::Duration;

use indicatif::{DecimalBytes, HumanDuration};
use samesight_model::MemoryPlan;

pub struct Forecast {
    /// The base model, with its commit where it came from the Hub.
    pub model: String,
    pub records: usize,
    pub validation_records: usize,
    /// In tokens; `None` where the run will write all of its questions.
    pub longest_prompt: Option<usize>,
    /// Those that a checkpoint holds already.
    pub steps_taken: usize,
    pub steps: usize,
    pub batch: usize,
    pub ranks: usize,
    pub memory: MemoryPlan,
    /// For each rank, with the longest prompt and reply.
    pub peak_bytes: usize,
    /// Of the last checkpoint and the weights to use.
    pub disk_bytes: usize,
    /// `None` where the processes that are here cannot hold the run.
    pub trial: Option<Trial>,
}

/// What was measured.
pub struct Trial {
    pub ranks: usize,
    /// The most that this process held in the host's memory, where the system tells.
    pub resident_bytes: Option<usize>,
    pub stages: Vec<Stage>,
    /// Whether the rewards of any group differed.
    pub had_advantage: bool,
}

pub struct Stage {
    pub name: &'static str,
    /// For the whole run, on the forecast's ranks.
    pub seconds: f64,
    pub timed_records: usize,
}

fn size(bytes: usize) -> DecimalBytes {
    DecimalBytes(bytes as u64)
}

/// In a unit that leaves at least two digits' worth of precision.
fn duration(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.1} minutes", seconds / 60.0),
        ..360_000.0 => format!("{:.1} hours", seconds / 3600.0),
        _ => HumanDuration(Duration::from_secs_f64(seconds)).to_string(),
    }
}

impl fmt::Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { model, records, validation_records, steps_taken, steps, batch, ranks, memory, .. } = self;
        let mut row = |name: &str, text: String| writeln!(f, "{name:<8}{text}");
        row("Model", model.clone())?;
        let longest = self.longest_prompt.map(|tokens| format!("; prompts of up to {tokens} tokens"));
        let longest = longest.unwrap_or_default();
        row(
            "Data",
            format!("{records} records to train on and {validation_records} to validate on{longest}"),
        )?;
        let passes = (steps * batch) as f64 / *records as f64;
        let resumed =
            if *steps_taken > 0 { format!("; {steps_taken} are taken already") } else { String::new() };
        row("Steps", format!("{steps} of {batch} records, {passes:.1} passes over the data{resumed}"))?;

        let each = if *ranks > 1 { format!("on each of {ranks} ranks, ") } else { String::new() };
        row("Memory", format!("{each}{memory}"))?;
        if self.peak_bytes > memory.peak_bytes(memory.tree_tokens) {
            row(
                "",
                format!("the longest prompt and its replies can raise that to {}", size(self.peak_bytes)),
            )?;
        }
        if let Some(bytes) = self.trial.as_ref().and_then(|trial| trial.resident_bytes) {
            row("", format!("in the trial, this process held up to {} of the host's", size(bytes)))?;
        }
        row("Disk", format!("about {}, and twice that while saving", size(self.disk_bytes)))?;

        let Some(trial) = &self.trial else {
            let cure = "repeat this on the devices and with the launcher of the real run";
            return row("Time", format!("not measured, as the run does not fit here; {cure}"));
        };
        let total = duration(trial.stages.iter().map(|stage| stage.seconds).sum());
        row("Time", format!("about {total}, without saving and without an early stop"))?;
        for Stage { name, seconds, timed_records } in &trial.stages {
            row("", format!("{name}: {}, from a trial on {timed_records} records", duration(*seconds)))?;
        }
        if trial.ranks != *ranks {
            row(
                "",
                format!("measured on {} and scaled to {ranks} ranks, as if none had to wait", trial.ranks),
            )?;
        }
        if !trial.had_advantage {
            row(
                "",
                "no group's rewards differed in the trial, so it learnt nothing and real steps take longer"
                    .into(),
            )?;
        }
        Ok(())
    }
}
