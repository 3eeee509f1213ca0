//! Reads the pattern of `pack` and `unpack`, such as `b * d`.

use super::syntax::{MAX_BYTES, Name};
use crate::error::{Call, Error, ensure};

/// The names before the pattern's `*`, and those after it.
pub(crate) fn names_around_star<'a>(
    call: Call,
    pattern: &'a str,
) -> Result<[Vec<&'a str>; 2], Error> {
    let len = pattern.len();
    ensure!(call, len <= MAX_BYTES, "the pattern has {len} bytes, and the limit is {MAX_BYTES}");
    let words: Vec<_> = pattern.split_whitespace().collect();
    let invalid = |reason: &str| call.invalid(format_args!("pattern {pattern:?}: {reason}"));
    let star = words.iter().position(|&word| word == "*");
    let star = star.ok_or_else(|| invalid("it needs a `*`, with spaces around it"))?;
    for (index, &word) in words.iter().enumerate() {
        if words[..index].contains(&word) {
            return Err(invalid(&format!("`{word}` appears twice")));
        }
        if index != star
            && !matches!(Name::parse(word).map_err(|e| invalid(&e))?, Some(Name::Word(_)))
        {
            return Err(invalid(&format!("`{word}` is not a name")));
        }
    }
    Ok([words[..star].to_vec(), words[star + 1..].to_vec()])
}
