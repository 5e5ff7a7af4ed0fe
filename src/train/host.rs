//! The host's memory, as far as the system tells: Linux does.

use std::fs;

const PROCESS: &str = "/proc/self/status";

/// The bytes that this process could hold, those that it has included.
pub fn room() -> Option<usize> {
    Some(reported_bytes("/proc/meminfo", "MemAvailable:")? + reported_bytes(PROCESS, "RssAnon:")?)
}

/// The most that this process has held.
pub fn peak_bytes() -> Option<usize> {
    reported_bytes(PROCESS, "VmHWM:")
}

/// A figure from a list of lines like `Name: 123 kB`.
fn reported_bytes(file: &str, name: &str) -> Option<usize> {
    let text = fs::read_to_string(file).ok()?;
    let figure = text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?;
    Some(figure.parse::<usize>().ok()? * 1024)
}
