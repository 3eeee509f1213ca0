//! Splits work over rayon's pool. The benchmark's copy includes this file, to split likewise.

use std::{ops::Range, sync::Mutex};

#[cfg(feature = "rayon")]
use super::pool;

/// Work that moves fewer bytes stays on the calling thread, which is done before another wakes.
const PARALLEL_FROM: usize = 256 << 10;

/// More tasks than threads, so that a thread that wakes late or has slow items does fewer.
const TASKS_PER_THREAD: usize = 8;

/// The fewest bytes that are worth a task.
const SMALLEST_TASK: usize = 64 << 10;

/// How many threads take part in work that moves `bytes`, at most.
#[inline]
pub(crate) fn count(bytes: usize) -> usize {
    if bytes < PARALLEL_FROM { 1 } else { pool::threads() }
}

/// How many tasks to make of work that moves `bytes`.
#[inline]
pub(crate) fn tasks(bytes: usize) -> usize {
    match count(bytes) {
        1 => 1,
        threads => (threads * TASKS_PER_THREAD).min(bytes / SMALLEST_TASK),
    }
}

/// Calls `work` on ranges that cover `0..items` once. `bytes` is what all of it moves.
#[inline]
pub(crate) fn for_each_range(items: usize, bytes: usize, work: impl Fn(Range<usize>) + Sync) {
    match tasks(bytes).min(items) {
        0 => {}
        1 => work(0..items),
        tasks => for_each((0..tasks).map(|task| share(items, task, tasks)), work),
    }
}

/// Calls `work` on chunks of `values` that are multiples of `unit` long, with each chunk's start.
#[inline]
pub(crate) fn for_each_chunk<T: Send>(
    values: &mut [T],
    unit: usize,
    bytes: usize,
    work: impl Fn(usize, &mut [T]) + Sync,
) {
    let tasks = tasks(bytes);
    if tasks == 1 || values.len() <= unit {
        return work(0, values);
    }
    let each = values.len().div_ceil(tasks).next_multiple_of(unit);
    for_each(values.chunks_mut(each).enumerate(), |(index, chunk)| work(index * each, chunk));
}

/// Runs both, side by side if together they move enough bytes.
pub(crate) fn join(bytes: usize, mut a: impl FnMut() + Send, mut b: impl FnMut() + Send) {
    if tasks(bytes) == 1 {
        a();
        return b();
    }
    let both: [&mut (dyn FnMut() + Send); 2] = [&mut a, &mut b];
    for_each(both.into_iter(), |half| half());
}

/// Part `index` of `0..len`, cut into `parts` that are as equal as can be.
pub(crate) fn share(len: usize, index: usize, parts: usize) -> Range<usize> {
    let edge = |index: usize| len / parts * index + index.min(len % parts);
    edge(index)..edge(index + 1)
}

/// Calls `work` once on each task, on the calling thread and on helpers from the pool.
pub(crate) fn for_each<T: Send>(tasks: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
    let tasks: Vec<_> = tasks.map(|task| Mutex::new(Some(task))).collect();
    let threads = pool::threads().min(tasks.len()).max(1);
    // Each thread starts on its own stretch, which its cache may still hold from the last op, and
    // then takes what is left of the others' from the far end.
    pool::run(threads, &|thread| {
        let own = share(tasks.len(), thread, threads);
        let others = (0..own.start).rev().chain((own.end..tasks.len()).rev());
        let take = |task: usize| tasks[task].lock().expect("taking cannot panic").take();
        own.chain(others).filter_map(take).for_each(&work);
    });
}

#[cfg(not(feature = "rayon"))]
mod pool {
    pub fn threads() -> usize {
        1
    }

    pub fn run(_threads: usize, work: &dyn Fn(usize)) {
        work(0);
    }
}
