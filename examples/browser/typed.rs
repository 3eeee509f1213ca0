//! Checks what the user has typed, and says which field is at fault.

use burn::prelude::*;
use burn_shapeops::{Error, PatternOp, pattern_output_shape};
use wasm_bindgen::prelude::*;

pub const RGB: usize = 3;

/// The longest side that every browser's canvas can have. A longer one breaks it in silence.
const LONGEST_SIDE: usize = 16_384;

/// Why a field's value cannot be used.
#[wasm_bindgen(getter_with_clone)]
pub struct Refusal {
    pub field: String,
    pub reason: String,
}

impl Refusal {
    fn new(field: &str, reason: String) -> Self {
        Self { field: field.into(), reason }
    }

    /// An op's error also repeats the op, the pattern and the input's shape, which the page shows.
    pub fn from_error(field: &str, error: &Error) -> Self {
        let text = error.to_string();
        let text = text.rsplit_once(" (input shape").map_or(&text[..], |(text, _)| text);
        let mut reason = text.rsplit_once(": ").map_or(text, |(_, reason)| reason).to_owned();
        if let Some(first) = reason.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        Self::new(field, reason + ".")
    }
}

/// Reads `i = 4, j = 2`, or the same as a JSON object.
pub fn sizes(text: &str) -> Result<Vec<(&str, usize)>, Refusal> {
    let items = text.split(['{', ',', '}']).map(str::trim).filter(|item| !item.is_empty());
    let sizes = items.map(|item| {
        let size = item.split_once(['=', ':']).and_then(|(name, len)| {
            Some((name.trim().trim_matches('"'), len.trim().parse().ok()?))
        });
        let reason = || format!("“{item}” is not a name and a whole number, such as i = 4.");
        size.ok_or_else(|| Refusal::new("sizes", reason()))
    });
    sizes.collect()
}

/// Checks that the pattern makes of a photo of this shape a picture that a canvas can show.
pub fn check_pattern(photo: Shape, pattern: &str, sizes: &[(&str, usize)]) -> Result<(), Refusal> {
    // Where every length is 1 and is given, only the pattern itself can be wrong.
    let words = pattern.split(|c: char| !c.is_alphanumeric() && c != '_');
    let mut ones: Vec<_> =
        words.filter(|word| word.starts_with(char::is_alphabetic)).map(|name| (name, 1)).collect();
    ones.sort();
    ones.dedup();
    let result = pattern_output_shape(photo, PatternOp::Rearrange, pattern, sizes);
    let shape = result.map_err(|error| {
        match pattern_output_shape([1; 3], PatternOp::Rearrange, pattern, &ones) {
            Ok(_) => Refusal::from_error("sizes", &error),
            Err(error) => Refusal::from_error("pattern", &error),
        }
    })?;
    let shape = shape.as_slice();
    let fault = match *shape {
        [RGB, height, width] if height.max(width) <= LONGEST_SIDE => return Ok(()),
        [RGB, height, width] => {
            let way = if width > height { "wide" } else { "tall" };
            format!("too {way} to draw. A side can have {LONGEST_SIDE} pixels")
        }
        _ => "not a picture. That takes the shape [3, height, width]".into(),
    };
    Err(Refusal::new("pattern", format!("The result, {shape:?}, is {fault}.")))
}
