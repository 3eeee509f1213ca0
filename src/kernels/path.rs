//! Says which of its paths a kernel takes.

/// Logs a path's name, for whoever tunes a shape and for the tests that must reach each path.
#[inline]
pub(crate) fn trace(path: &'static str) {
    log::trace!(target: "burn_shapeops::path", "{path}");
}
