//! The checks of a pattern against its op and its sizes, which need no shape.

use smallvec::SmallVec;

use super::{
    op::PatternOp,
    request::PatternRequest,
    syntax::{MAX_AXES, Name, Pattern, too_many_axes},
};
use crate::error::{Error, ensure};

/// For each of a pattern's names, the length that the text or the sizes give it.
pub(super) type KnownLengths = SmallVec<[Option<usize>; 12]>;

/// Finds the lengths that are known without a shape, and checks that a shape will give the rest. It
/// gives one unknown length for each input axis: in `(h p)`, `h` follows if `p` is known.
pub(super) fn known_lengths(
    request: &PatternRequest,
    pattern: &Pattern,
) -> Result<KnownLengths, Error> {
    let ellipsis = usize::from(pattern.ellipsis().is_some());
    let most = pattern.names.len().max(pattern.left.0.len()).max(pattern.right.0.len());
    ensure!(request, most - ellipsis <= MAX_AXES, "{}", too_many_axes());
    check_sides(request, pattern)?;

    let number = |name: &Name| if let Name::Number(len) = name { Some(*len) } else { None };
    let mut known: KnownLengths = pattern.names.iter().map(number).collect();
    for &(name, len) in request.sizes {
        let absent = || request.invalid(format_args!("`{name}` has a size, but is not in it"));
        let earlier = known[pattern.find(name).ok_or_else(absent)?].replace(len);
        ensure!(request, earlier.is_none(), "`{name}` has two sizes");
    }
    for group in &pattern.left.0 {
        let text = &request.pattern[group.span.clone()];
        let mut unknown = group.members.iter().filter(|&&i| known[i].is_none());
        let Some(first) = unknown.next().map(|&i| &pattern.names[i]) else { continue };
        if let Some(second) = unknown.next().map(|&i| &pattern.names[i]) {
            return Err(request.invalid(format_args!(
                "{first} and {second} both lack a size, and only one in `{text}` can be inferred"
            )));
        }
        let divides = group.members.iter().all(|&i| known[i] != Some(0));
        ensure!(request, divides, "{first} cannot be inferred beside a size of 0 in `{text}`");
    }
    Ok(known)
}

/// Only a reduction drops axes, and only a repeat adds them. The error names every axis at fault,
/// since a misspelt name leaves one on each side.
fn check_sides(request: &PatternRequest, pattern: &Pattern) -> Result<(), Error> {
    let mut faults = Vec::new();
    for (i, name) in pattern.names.iter().enumerate() {
        // Two equal numbers are two axes, with the same fault.
        if let Some(fault) = side_fault(request, pattern, i, name)
            && !faults.contains(&fault)
        {
            faults.push(fault);
        }
    }
    ensure!(request, faults.is_empty(), "{}", faults.join("; "));
    Ok(())
}

/// What is wrong with the sides on which `name`, the pattern's name number `i`, stands.
fn side_fault(
    request: &PatternRequest,
    pattern: &Pattern,
    i: usize,
    name: &Name,
) -> Option<String> {
    let on_both_sides = |number: &Name| {
        let same = || (0..pattern.names.len()).filter(|&i| pattern.names[i] == *number);
        same().any(|i| pattern.left.has(i)) && same().any(|i| pattern.right.has(i))
    };
    let has_size = || request.sizes.iter().any(|(word, _)| name.is(word));
    let fault = match (request.op, name, pattern.left.has(i), pattern.right.has(i)) {
        (_, _, true, true) | (PatternOp::Reduce(_), _, true, _) => return None,
        (PatternOp::Repeat, Name::Word(_), _, true) if !has_size() => {
            return Some(format!("the new axis {name} needs a size"));
        }
        (PatternOp::Repeat, _, _, true) => return None,
        (_, Name::Number(_), ..) if request.op == PatternOp::Rearrange || on_both_sides(name) => {
            "cannot be matched between the sides; name it, and pass its size"
        }
        (_, _, true, _) => "is only on the left, and only reduce_pattern drops an axis",
        (_, _, false, _) => "is only on the right, and only repeat_pattern adds an axis",
    };
    Some(format!("the axis {name} {fault}"))
}
