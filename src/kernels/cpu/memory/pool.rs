//! Borrows threads from rayon's pool for one kernel.
//!
//! Rayon's own scopes will not do. A pool thread that waits in one runs other jobs, and if those
//! need a lock that it holds, as Burn's graph is held during a backward pass, it hangs. A scope also
//! waits until the pool has got round to each of its jobs, however busy it is.
//!
//! Here the caller lists its work on a [`Board`], invites some of the pool's threads to look there,
//! and begins. When it is done, it takes the work off the board and waits only for the helpers that
//! have begun. An invitation is for no work in particular. So one that a busy pool has not got to
//! serves the next kernel too, and they do not pile up.

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Arc, LazyLock, Mutex, MutexGuard, PoisonError,
        atomic::{
            AtomicUsize,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

/// How long the caller waits awake for helpers to finish their last task.
const SPIN: Duration = Duration::from_micros(200);

/// Takes the index of the thread that calls it, which is 0 for the caller.
type SharedWork<'a> = dyn Fn(usize) + Sync + 'a;

/// One call of [`run`].
struct PoolJob {
    /// Valid while the job is on a board, and while `helpers` is above 0.
    work: *const SharedWork<'static>,
    /// The helpers that are at work.
    helpers: AtomicUsize,
    caller: Thread,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: the pointer stands for a shared reference to a closure that is `Sync`.
unsafe impl Send for PoolJob {}
// SAFETY: as above.
unsafe impl Sync for PoolJob {}

/// The work that one pool's threads can join.
#[derive(Default)]
struct Board {
    /// An entry for each helper that is wanted, with the index that it will have.
    wanted: Vec<(Arc<PoolJob>, usize)>,
    /// The calls of [`help`] that wait in the pool's queue.
    invitations: usize,
}

pub(super) fn threads() -> usize {
    rayon::current_num_threads()
}

/// Calls `work(0)`, and offers the pool `work(1..threads)` for as long as that takes.
pub(super) fn run(threads: usize, work: &SharedWork) {
    // SAFETY: only the lifetime changes. Whether or not `work` panics, this function goes on to take
    // the job off the board, and to wait until it has no helpers.
    let erased =
        unsafe { std::mem::transmute::<*const SharedWork, *const SharedWork<'static>>(work) };
    let (helpers, panic) = Default::default();
    let job = Arc::new(PoolJob { work: erased, helpers, caller: thread::current(), panic });
    let board = current_board();
    let own = catch_unwind(AssertUnwindSafe(|| {
        offer(&board, &job, threads);
        work(0);
    }));
    lock(&board).wanted.retain(|(other, _)| !Arc::ptr_eq(other, &job));
    if job.helpers.load(Acquire) > 0 {
        let start = Instant::now();
        while job.helpers.load(Acquire) > 0 {
            if start.elapsed() < SPIN { thread::yield_now() } else { thread::park() }
        }
    }
    if let Some(panic) = own.err().or_else(|| lock(&job.panic).take()) {
        resume_unwind(panic);
    }
}

/// A board whose invitations all go to the pool that this thread spawns into.
///
/// Threads outside any pool share the global pool, and so a board. Rayon does not say which pool one
/// of its own threads belongs to, so each of those has a board to itself.
fn current_board() -> Arc<Mutex<Board>> {
    static SHARED: LazyLock<Arc<Mutex<Board>>> = LazyLock::new(Arc::default);
    thread_local!(static OWN: Arc<Mutex<Board>> = Arc::default());
    match rayon::current_thread_index() {
        None => SHARED.clone(),
        Some(_) => OWN.with(Arc::clone),
    }
}

/// Lists the job, and invites as many threads as are wanted and not yet invited.
fn offer(board: &Arc<Mutex<Board>>, job: &Arc<PoolJob>, threads: usize) {
    let missing = {
        let mut board = lock(board);
        board.wanted.extend((1..threads).rev().map(|index| (job.clone(), index)));
        let missing = board.wanted.len().min(self::threads()).saturating_sub(board.invitations);
        board.invitations += missing;
        missing
    };
    for _ in 0..missing {
        let board = board.clone();
        rayon::spawn(move || help(&board));
    }
}

/// Joins the newest job on the board, if there is one.
fn help(board: &Mutex<Board>) {
    let (job, index) = {
        let mut board = lock(board);
        board.invitations -= 1;
        let Some((job, index)) = board.wanted.pop() else { return };
        job.helpers.fetch_add(1, Relaxed);
        (job, index)
    };
    // SAFETY: this helper was counted under the lock, while the job was on the board. So `run`, which
    // borrows the closure, cannot return until the count has been lowered below.
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| unsafe { (*job.work)(index) })) {
        *lock(&job.panic) = Some(panic);
    }
    if job.helpers.fetch_sub(1, Release) == 1 {
        job.caller.unpark();
    }
}

/// Never panics, since `run` must not unwind while a helper has its closure.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    fn pool(threads: usize) -> rayon::ThreadPool {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
    }

    #[test]
    fn invitations_to_a_busy_pool_do_not_pile_up_and_serve_later() {
        let (pool, meeting) = (pool(2), Arc::new(Barrier::new(2)));
        let other = meeting.clone();
        // One of the two threads is busy between its first meeting and its second.
        pool.spawn(move || (0..2).for_each(|_| _ = other.wait()));
        meeting.wait();
        pool.install(|| {
            (0..100).for_each(|_| run(2, &|index| assert_eq!(index, 0)));
            assert_eq!(lock(&current_board()).invitations, 1);
            // This returns only if the thread that is let go joins in.
            let both = Barrier::new(2);
            run(2, &|index| {
                if index == 0 {
                    meeting.wait();
                }
                both.wait();
            });
        });
    }

    #[test]
    #[should_panic(expected = "in the helper")]
    fn the_caller_waits_for_a_helper_and_gets_its_panic() {
        let both = Barrier::new(2);
        pool(2).install(|| {
            run(2, &|index| {
                both.wait();
                if index == 1 {
                    thread::sleep(10 * SPIN);
                    panic!("in the helper");
                }
            })
        });
    }
}
