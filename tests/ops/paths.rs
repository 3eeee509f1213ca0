//! Tells which paths the kernels take, from what they log.

use std::{cell::RefCell, sync::Once};

use burn::tensor::Device;

thread_local!(static TAKEN: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

struct Paths;

impl log::Log for Paths {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target() == "burn_shapeops::path"
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            let path = record.args().to_string();
            TAKEN.with_borrow_mut(|taken| taken.extend((!taken.contains(&path)).then_some(path)));
        }
    }

    fn flush(&self) {}
}

/// Whether the device runs our CPU kernels.
pub fn is_cpu(device: &Device) -> bool {
    burn_shapeops::is_accelerated(device) && !format!("{device:?}").contains("Cube")
}

/// The paths that kernels took on this thread while `work` ran.
pub fn taken(work: impl FnOnce()) -> Vec<String> {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        log::set_logger(&Paths).unwrap();
        log::set_max_level(log::LevelFilter::Trace);
    });
    TAKEN.take();
    work();
    TAKEN.take()
}

/// Runs `work`, which on a CPU must take each of `paths`.
#[track_caller]
pub fn assert_takes(device: &Device, paths: &[&str], work: impl FnOnce()) {
    let taken = taken(work);
    for path in paths.iter().filter(|_| is_cpu(device)) {
        assert!(taken.iter().any(|other| other == path), "{path:?} is not among {taken:?}");
    }
}
