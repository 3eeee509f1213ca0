//! Panics as values, in a browser. There a panic is a trap, which only JavaScript can catch.

use std::{cell::Cell, panic};

use wasm_bindgen::prelude::*;

#[wasm_bindgen(
    inline_js = "export function attempt(work) { try { work(); } catch (error) { return String(error); } }"
)]
extern "C" {
    fn attempt(work: &mut dyn FnMut()) -> Option<String>;
}

/// Runs `f`, and returns its panic's message. Nothing that `f` held is dropped then.
pub fn catch<T>(f: impl FnOnce() -> T) -> Result<T, String> {
    thread_local!(static MESSAGE: Cell<Option<String>> = const { Cell::new(None) });
    static HOOK: std::sync::Once = std::sync::Once::new();
    HOOK.call_once(|| {
        panic::set_hook(Box::new(|info| MESSAGE.set(info.payload_as_str().map(Into::into))));
    });
    let (mut f, mut result) = (Some(f), None);
    let trap = attempt(&mut || result = f.take().map(|f| f()));
    result.ok_or_else(|| MESSAGE.take().or(trap).unwrap_or_default())
}
