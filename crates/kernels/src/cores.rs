//! How many threads a process starts.

use std::env;
use std::thread::available_parallelism;

/// The one setting of both rayon's pool and candle's.
const THREADS: &str = "RAYON_NUM_THREADS";

/// Limits the thread pools to the cores that this process is bound to, and to its share of a
/// machine with `processes` like it, unless the user has set a number. Left alone, candle starts a
/// spinning thread for every core of the machine.
///
/// Call it before any thread starts.
pub fn share_cores(processes: usize) {
    let of_machine = candle_core::utils::get_num_threads();
    let threads = available_parallelism().map_or(1, usize::from).min(of_machine / processes.max(1)).max(1);
    if env::var_os(THREADS).is_none() && threads < of_machine {
        // SAFETY: no other thread exists yet that could read the environment meanwhile.
        unsafe { env::set_var(THREADS, threads.to_string()) };
    }
}
