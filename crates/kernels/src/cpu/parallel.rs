//! Sharing work among the cores, on candle's spinning pool: a decoding step has hundreds of ops
//! that each take less time than waking a sleeping thread.
//!
//! Closures run with the best instruction set at hand if they are marked `#[inline(always)]`.
//! They must not start parallel work themselves.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use candle_core::utils::barrier_pool;
use candle_core::{Result, Tensor, WithDType};

use super::memory::Output;

/// Below this many elements, handing work to another core costs more than it saves.
const SERIAL_ELEMENTS: usize = 16_384;

pub fn threads() -> usize {
    barrier_pool().n_workers() + 1
}

#[inline(always)]
fn vectorised(work: impl FnOnce()) {
    pulp::Arch::new().dispatch(work);
}

/// Calls `work` on runs that together cover `0..tasks` once. Runs shrink towards the end, so that
/// threads stream through memory and still finish together.
pub fn for_runs(tasks: usize, work: impl Fn(Range<usize>) + Sync) {
    let next = AtomicUsize::new(0);
    let run_end = |start: usize| start + (tasks - start).div_ceil(2 * threads());
    barrier_pool().execute(|_| {
        while let Ok(start) = next.fetch_update(Relaxed, Relaxed, |at| (at < tasks).then(|| run_end(at))) {
            vectorised(
                #[inline(always)]
                || work(start..run_end(start)),
            );
        }
    });
}

/// Calls `work` with each item and its index.
pub fn for_each<T: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(usize, T) + Sync) {
    let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
    for_runs(
        items.len(),
        #[inline(always)]
        |run| {
            for index in run {
                let item = items[index].lock().ok().and_then(|mut item| item.take());
                work(index, item.expect("runs do not overlap"));
            }
        },
    );
}

/// Builds a `[rows, width]` tensor a row at a time. `cost` is the elements that a row touches.
pub fn map_rows<T: WithDType>(
    (rows, width): (usize, usize),
    cost: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> Result<Tensor> {
    let output = Output::new(rows, width);
    // SAFETY: each row is in exactly one run.
    let fill_run = |run: Range<usize>| {
        vectorised(
            #[inline(always)]
            || {
                for row in run {
                    fill(row, unsafe { output.part(row, 0..width) });
                }
            },
        )
    };
    if rows * cost < SERIAL_ELEMENTS {
        fill_run(0..rows);
    } else {
        for_runs(rows, fill_run);
    }
    // SAFETY: the runs covered every row.
    unsafe { output.finish() }
}
