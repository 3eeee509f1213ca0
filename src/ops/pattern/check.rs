//! The checks of a pattern against its op and its sizes, which need no shape.

use smallvec::SmallVec;

use super::{
    op::PatternOp,
    request::Request,
    syntax::{MAX_AXES, Name, Pattern, too_many_axes},
};
use crate::error::{Error, ensure};

/// For each of a pattern's names, the length that the text or the sizes give it.
pub(super) type Known = SmallVec<[Option<usize>; 12]>;

/// The known lengths. They leave at most one to infer in each input axis, and none elsewhere.
pub(super) fn known_lengths(request: &Request, pattern: &Pattern) -> Result<Known, Error> {
    let ellipsis = usize::from(pattern.ellipsis().is_some());
    let most = pattern.names.len().max(pattern.left.0.len()).max(pattern.right.0.len());
    ensure!(request, most - ellipsis <= MAX_AXES, "{}", too_many_axes());
    check_sides(request, pattern)?;

    let number = |name: &Name| if let Name::Number(len) = name { Some(*len) } else { None };
    let mut known: Known = pattern.names.iter().map(number).collect();
    for &(name, len) in request.sizes {
        let absent = || request.invalid(format_args!("`{name}` has a size, but is not in it"));
        let earlier = known[pattern.find(name).ok_or_else(absent)?].replace(len);
        ensure!(request, earlier.is_none(), "`{name}` has two sizes");
    }
    for (i, name) in pattern.names.iter().enumerate() {
        let found = known[i].is_some() || pattern.left.has(i);
        ensure!(request, found, "the new axis {name} needs a size");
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

/// Only a reduction drops axes, and only a repeat adds them.
fn check_sides(request: &Request, pattern: &Pattern) -> Result<(), Error> {
    let on_both_sides = |number: &Name| {
        let same = || (0..pattern.names.len()).filter(|&i| pattern.names[i] == *number);
        same().any(|i| pattern.left.has(i)) && same().any(|i| pattern.right.has(i))
    };
    for (i, name) in pattern.names.iter().enumerate() {
        let fault = match (request.op, name, pattern.left.has(i), pattern.right.has(i)) {
            (_, _, true, true) => continue,
            (PatternOp::Reduce(_), _, true, _) | (PatternOp::Repeat, _, _, true) => continue,
            (_, Name::Number(_), ..)
                if request.op == PatternOp::Rearrange || on_both_sides(name) =>
            {
                "cannot be matched between the sides; name it, and pass its size"
            }
            (_, _, true, _) => "is only on the left, and only reduce_pattern drops an axis",
            (_, _, false, _) => "is only on the right, and only repeat_pattern adds an axis",
        };
        return Err(request.invalid(format_args!("the axis {name} {fault}")));
    }
    Ok(())
}
