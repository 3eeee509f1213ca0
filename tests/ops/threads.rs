//! The CPU kernels inside a user's own thread pool.

use std::{
    sync::{Arc, Mutex, mpsc},
    time::Duration,
};

use burn::prelude::*;
use burn_shapeops::prelude::*;

use crate::paths::is_cpu;

matrix!(a_waiting_kernel_runs_no_other_job);

/// Burn holds a lock during a backward pass. A thread that ran another of the pool's jobs while it
/// waited for its helpers would try to take that lock again.
fn a_waiting_kernel_runs_no_other_job(device: &Device) {
    if !is_cpu(device) {
        return;
    }
    const JOBS: usize = 24;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    let (lock, (done, results)) = (Arc::new(Mutex::new(())), mpsc::channel());
    thread_local!(static INSIDE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    for job in 0..JOBS {
        let (lock, done, device) = (lock.clone(), done.clone(), device.clone());
        pool.spawn(move || {
            // Some jobs stay free of the lock, so that their threads become helpers.
            let nested = INSIDE.replace(true);
            let _held = (job % 4 == 0 && !nested).then(|| lock.lock().unwrap());
            let x = Tensor::<2>::from_data(TensorData::full([2, 4], 1f32), &device.autodiff())
                .require_grad();
            // A wide gather, and sums long enough to be halved between threads.
            let grads = x.clone().repeat_interleave(1, 1 << 15).backward();
            let long = x.clone().repeat_interleave_flat([1 << 18, 1, 1, 1, 1, 1, 1, 1]).backward();
            let first = |grads| x.grad(&grads).unwrap().into_data().iter::<f32>().next().unwrap();
            INSIDE.set(nested);
            done.send((nested, first(grads), first(long))).unwrap();
        });
    }
    for _ in 0..JOBS {
        let result = results.recv_timeout(Duration::from_secs(300));
        assert_eq!(result, Ok((false, 32768.0, 262144.0)), "a job began inside another");
    }
}
