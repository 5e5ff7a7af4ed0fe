//! Progress on stderr: a bar on a terminal, an occasional line in a log file.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::ranks;

const LOG_INTERVAL: Duration = Duration::from_secs(15);

/// Prints a line on stderr, once for all the ranks of a job.
pub fn note(line: &str) {
    if ranks::is_leader() {
        eprintln!("{line}");
    }
}

/// Counts work done and estimates the time left.
pub struct Progress {
    bar: ProgressBar,
    last_logged: Instant,
}

impl Progress {
    pub fn new(label: &str, total: usize) -> Self {
        Self::resumed(label, 0, total)
    }

    /// With work that was done earlier, and so says nothing about the speed.
    pub fn resumed(label: &str, done: usize, total: usize) -> Self {
        let style = ProgressStyle::with_template("{prefix} {bar:24} {pos}/{len}, {eta} left {wide_msg}");
        let bar = ProgressBar::new(total as u64)
            .with_style(style.expect("the template is valid"))
            .with_prefix(label.to_owned())
            .with_position(done as u64)
            .with_finish(ProgressFinish::AndClear);
        bar.reset_eta();
        Self { bar, last_logged: Instant::now() }
    }

    /// Sets the text shown after the bar.
    pub fn status(&self, status: String) {
        self.bar.set_message(status);
    }

    /// Prints a line that stays, without tearing the bar.
    pub fn note(&self, line: &str) {
        self.bar.suspend(|| eprintln!("{line}"));
    }

    /// Hides the bar during `work`, which may show one of its own.
    pub fn paused<T>(&self, work: impl FnOnce() -> T) -> T {
        self.bar.suspend(work)
    }

    pub fn advance(&mut self, count: usize) {
        let bar = &self.bar;
        bar.inc(count as u64);
        if bar.is_hidden() && self.last_logged.elapsed() >= LOG_INTERVAL {
            self.last_logged = Instant::now();
            let (total, left) = (bar.length().unwrap_or(0), HumanDuration(bar.eta()));
            eprintln!("{} {}/{total}, {left} left {}", bar.prefix(), bar.position(), bar.message());
        }
    }
}
