//! Splits work over rayon's pool. The benchmark's copy includes this file, to split likewise.

use std::{ops::Range, sync::Mutex};

/// Work that moves fewer bytes stays on the calling thread, which is done before another wakes.
#[cfg(feature = "rayon")]
const PARALLEL_FROM: usize = 768 << 10;

/// More tasks than threads, so that a thread that wakes late or has slow items does fewer.
#[cfg(feature = "rayon")]
const TASKS_PER_THREAD: usize = 8;

/// The fewest bytes that are worth a task.
#[cfg(feature = "rayon")]
const SMALLEST_TASK: usize = 64 << 10;

/// Calls `work` on ranges that cover `0..items` once. `bytes` is what all of it moves.
#[inline]
pub(crate) fn for_each_range(items: usize, bytes: usize, work: impl Fn(Range<usize>) + Sync) {
    match tasks(bytes).min(items) {
        0 => {}
        1 => work(0..items),
        tasks => {
            let each = items.div_ceil(tasks);
            spread(items.div_ceil(each), &|task| work(task * each..items.min((task + 1) * each)));
        }
    }
}

/// Calls `work` on chunks of `out` that are multiples of `unit` long, with each chunk's start.
#[inline]
pub(crate) fn for_each_chunk<T: Send>(
    out: &mut [T],
    unit: usize,
    work: impl Fn(usize, &mut [T]) + Sync,
) {
    let bytes = size_of_val(out);
    for_each_chunk_moving(out, unit, bytes, work);
}

/// [`for_each_chunk`], for work that moves `bytes` in all.
#[inline]
pub(crate) fn for_each_chunk_moving<T: Send>(
    out: &mut [T],
    unit: usize,
    bytes: usize,
    work: impl Fn(usize, &mut [T]) + Sync,
) {
    let tasks = tasks(bytes);
    if tasks == 1 || out.len() <= unit {
        return work(0, out);
    }
    let each = out.len().div_ceil(tasks).next_multiple_of(unit);
    let chunks: Vec<_> = out.chunks_mut(each).map(Mutex::new).collect();
    spread(chunks.len(), &|task| work(task * each, &mut chunks[task].lock().expect("locked once")));
}

#[cfg(feature = "rayon")]
#[inline]
fn tasks(bytes: usize) -> usize {
    if bytes < PARALLEL_FROM {
        return 1;
    }
    match rayon::current_num_threads() {
        1 => 1,
        threads => (threads * TASKS_PER_THREAD).min(bytes / SMALLEST_TASK),
    }
}

/// Runs `0..tasks` on the calling thread and on helpers from the pool.
///
/// A parallel iterator would put the caller to sleep and wake it again, which takes as long as
/// copying a megabyte. Here it works too, and starts at once.
#[cfg(feature = "rayon")]
fn spread(tasks: usize, work: &(dyn Fn(usize) + Sync)) {
    use std::{
        sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
        time::{Duration, Instant},
    };

    /// How long the caller waits awake for helpers to finish their last task.
    const SPIN: Duration = Duration::from_micros(200);

    let threads = rayon::current_num_threads().min(tasks);
    let taken: Vec<_> = (0..tasks).map(|_| AtomicBool::new(false)).collect();
    let busy = AtomicUsize::new(threads);
    // Each thread starts on its own stretch, which its cache may still hold from the last op, and
    // then takes what is left of the others' from the far end.
    let run = |thread: usize| {
        let own = thread * tasks / threads..(thread + 1) * tasks / threads;
        let others = (0..own.start).rev().chain((own.end..tasks).rev());
        own.chain(others).filter(|&task| !taken[task].swap(true, Relaxed)).for_each(work);
        busy.fetch_sub(1, Relaxed);
    };
    rayon::in_place_scope(|scope| {
        for thread in 1..threads {
            scope.spawn(move |_| run(thread));
        }
        run(0);
        // A pool thread does other jobs while it waits. Any other would go to sleep.
        if rayon::current_thread_index().is_none() && !cfg!(target_family = "wasm") {
            let start = Instant::now();
            while busy.load(Relaxed) > 0 && start.elapsed() < SPIN {
                std::thread::yield_now();
            }
        }
    });
}

/// Runs both, side by side if together they move enough bytes.
#[cfg(feature = "rayon")]
pub(crate) fn join<A: Send, B: Send>(
    bytes: usize,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if tasks(bytes) > 1 { rayon::join(a, b) } else { (a(), b()) }
}

#[cfg(not(feature = "rayon"))]
fn tasks(_: usize) -> usize {
    1
}

#[cfg(not(feature = "rayon"))]
fn spread(tasks: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..tasks).for_each(work);
}

#[cfg(not(feature = "rayon"))]
pub(crate) fn join<A, B>(_: usize, a: impl FnOnce() -> A, b: impl FnOnce() -> B) -> (A, B) {
    (a(), b())
}
