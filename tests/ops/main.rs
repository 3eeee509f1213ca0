//! The cross-backend matrix: each test is written once, and runs on every device.

/// Makes a test for each device of each `fn(&Device)`.
macro_rules! matrix {
    ($($test:ident),* $(,)?) => {
        matrix!(@on "ndarray" ndarray $($test)*);
        matrix!(@on "flex" flex $($test)*);
        matrix!(@on "wgpu" wgpu $($test)*);
        matrix!(@on "cuda" cuda $($test)*);
    };
    (@on $name:literal $device:ident $($test:ident)*) => {
        #[cfg(feature = $name)]
        mod $device {
            $(#[test]
            fn $test() {
                super::$test(&crate::support::device($name));
            })*
        }
    };
}

mod api;
mod batches;
mod check;
mod configs;
mod consumers;
mod cpu_paths;
#[cfg(target_pointer_width = "64")]
mod errors;
mod fusion;
mod gradients;
mod images;
mod large;
mod layers;
mod layout;
mod lists;
mod memory;
mod modules;
mod numerics;
mod orders;
mod paths;
mod patterns;
mod properties;
mod reference;
mod resize;
#[path = "../support/mod.rs"]
mod support;
mod threads;
mod thresholds;
mod values;
mod whole_range;
mod windows;
