//! Signals that ask a run to save and stop.

use std::fmt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};

use anyhow::Result;

/// The number of the latest signal, or 0.
static SIGNAL: AtomicI32 = AtomicI32::new(0);
static HAS_UNSAVED_WORK: AtomicBool = AtomicBool::new(false);

/// The error of a run that a signal stopped, after it saved `step`.
#[derive(Debug)]
pub struct Stopped {
    pub signal: i32,
    pub step: usize,
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stopped after step {}, which is saved. Pass --resume to go on.", self.step)
    }
}

impl std::error::Error for Stopped {}

/// From now on SIGINT, SIGTERM and SIGUSR1 let a run finish and save its step. Where there is nothing
/// to save, and at a second Ctrl-C, they end the process as usual.
#[cfg(unix)]
pub fn save_on_signals() -> Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGUSR1])?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let earlier = SIGNAL.swap(signal, SeqCst);
            if !HAS_UNSAVED_WORK.load(SeqCst) || (earlier, signal) == (SIGINT, SIGINT) {
                signal_hook::low_level::emulate_default_handler(signal).ok();
            } else if earlier == 0 {
                crate::progress::note("Saving after this step. A second Ctrl-C stops at once.");
            }
        }
    });
    Ok(())
}

#[cfg(not(unix))]
pub fn save_on_signals() -> Result<()> {
    Ok(())
}

/// Says whether a signal has to wait for the run to ask for it.
pub(super) fn defer(has_unsaved_work: bool) {
    HAS_UNSAVED_WORK.store(has_unsaved_work, SeqCst);
}

pub(super) fn signal() -> Option<i32> {
    Some(SIGNAL.load(SeqCst)).filter(|&signal| signal != 0)
}

/// Takes on the signals that any rank got. All ranks call it together.
pub(super) fn share() -> Result<()> {
    let highest = crate::ranks::all_gather(SIGNAL.load(SeqCst))?.into_iter().max();
    SIGNAL.fetch_max(highest.unwrap_or_default(), SeqCst);
    Ok(())
}
