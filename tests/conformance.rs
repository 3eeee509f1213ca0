//! Runs the reference cases in `$SHAPEOPS_CASES`, or the project's own, on every device.

#[path = "support/cases.rs"]
mod cases;
mod support;

use burn::tensor::read_sync;

#[test]
fn conformance() {
    let cases = cases::load();
    assert!(!support::DEVICES.is_empty(), "no device is compiled in");
    println!();
    let failed = support::DEVICES.iter().map(|name| {
        read_sync(cases::run(name, &support::device(name), &cases, |line| println!("{line}")))
    });
    assert_eq!(failed.sum::<usize>(), 0, "some cases failed");
}
