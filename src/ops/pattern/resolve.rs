//! Applies a pattern to a shape.

use std::ops::Range;

use burn::tensor::{DType, Shape};
use smallvec::SmallVec;

use super::{
    check::{KnownLengths, known_lengths},
    lower::{Member, Members, lower, sub_axes},
    op::{PatternOp, Reduce},
    request::PatternRequest,
    syntax::{MAX_AXES, Pattern, PatternSide, too_many_axes},
};
use crate::{
    error::{Error, ensure},
    ops::{args::fits, plan::Plan},
    task::{Kernel, SubAxis},
};

/// The length of each of a pattern's names, and then of each axis under its ellipsis.
type SubAxisLengths = SmallVec<[usize; 12]>;

/// A request that has passed every check but that of its dtype. The cache keeps one for all dtypes.
#[derive(Debug)]
pub(super) struct Resolved {
    pub plan: Plan,
    /// What the plan was made from, for an op that builds the pattern into a pass of its own.
    pub sub_axes: Vec<SubAxis>,
    /// Whether the pattern drops an axis, even one of length 1.
    drops: bool,
}

impl Resolved {
    pub fn new(request: &PatternRequest, pattern: &Pattern) -> Result<Self, Error> {
        let known = known_lengths(request, pattern)?;
        if !fits(request.shape) {
            return Err(request.too_large("the size of the input overflows"));
        }
        let ellipsis = Ellipsis::new(request, pattern)?;
        let (left, _) = ellipsis.expand(&pattern.left);
        let (right, rank) = ellipsis.expand(&pattern.right);
        ensure!(request, rank <= MAX_AXES, "{}", too_many_axes());
        let lens = infer_lengths(request, pattern, &known, &ellipsis)?;

        // Burn has no tensor of rank 0, so a result with no axes gets shape `[1]`.
        let mut output: Shape = std::iter::repeat_n(1usize, rank.max(1)).collect();
        for member in &right {
            output[member.axis] = output[member.axis].saturating_mul(lens[member.sub_axis]);
        }
        // The result is made of some of the sub-axes, so its size fits if the product of all does.
        if !fits(&lens) {
            return Err(request.too_large("the size of the result overflows"));
        }

        let mut dropped = left.iter().filter(|l| right.iter().all(|r| r.sub_axis != l.sub_axis));
        let drops = dropped.clone().next().is_some();
        if let PatternOp::Reduce(reduce @ (Reduce::Max | Reduce::Min)) = request.op
            && let Some(Member { axis, .. }) = dropped.find(|member| lens[member.sub_axis] == 0)
        {
            let reason = format_args!("input axis {axis} is empty, and so has no {reduce:?}");
            return Err(request.invalid(reason));
        }
        let task = lower(&lens, (request.shape, &left), (&output, &right), request.op.reducer());
        let input = request.shape.iter().copied().collect();
        let kernel = Kernel::new(request.op.name(), input, output, task);
        Ok(Self { plan: Plan::of_kernel(kernel), sub_axes: sub_axes(&lens, &left, &right), drops })
    }

    pub fn check_dtype(&self, request: &PatternRequest, dtype: DType) -> Result<(), Error> {
        let (PatternOp::Reduce(reduce), true) = (request.op, self.drops) else { return Ok(()) };
        let Some(needed) = reduce.needs(dtype) else { return Ok(()) };
        Err(request.invalid(format_args!("{reduce:?} needs {needed}, and the input is {dtype:?}")))
    }
}

/// What a pattern's ellipsis stands for.
struct Ellipsis {
    /// Its index among the names, if there is one.
    name: Option<usize>,
    /// A new sub-axis for each input axis that it covers.
    sub_axes: Range<usize>,
}

impl Ellipsis {
    fn new(request: &PatternRequest, pattern: &Pattern) -> Result<Self, Error> {
        // Burn has no tensor of rank 0, so shape `[1]` stands for one, as it does in a result.
        let is_scalar = pattern.left.0.is_empty() && request.shape == [1];
        let (name, rank) = (pattern.ellipsis(), if is_scalar { 0 } else { request.shape.len() });
        let itself = usize::from(name.is_some());
        let written = pattern.left.0.len() - itself;
        ensure!(
            request,
            rank == written || (rank > written && name.is_some()),
            "the left side is for rank {written}{}, and the input has rank {rank}",
            if name.is_some() { " or more" } else { "" }
        );
        let sub_axes = pattern.names.len()..pattern.names.len() + (rank - written);
        ensure!(request, rank.max(sub_axes.end - itself) <= MAX_AXES, "{}", too_many_axes());
        Ok(Self { name, sub_axes })
    }

    /// Spells a side out, with the ellipsis replaced by the axes that it covers. Returns the side's
    /// sub-axes, each with the axis that it lies on, and the number of axes.
    fn expand(&self, side: &PatternSide) -> (Members, usize) {
        let (mut members, mut axis) = (Members::new(), 0);
        for group in &side.0 {
            let sub_axes = group.members.iter().flat_map(|&name| match Some(name) == self.name {
                true => self.sub_axes.clone(),
                false => name..name + 1,
            });
            if !group.bracketed && self.is(&group.members) {
                members.extend(sub_axes.zip(axis..).map(|(i, axis)| Member::new(axis, i)));
                axis += self.sub_axes.len();
            } else {
                members.extend(sub_axes.map(|i| Member::new(axis, i)));
                axis += 1;
            }
        }
        (members, axis)
    }

    /// Whether a group with these members is the ellipsis alone.
    fn is(&self, members: &[usize]) -> bool {
        self.name.is_some_and(|name| members == [name])
    }
}

/// Completes the known lengths from the input's shape, and checks that shape against them.
fn infer_lengths(
    request: &PatternRequest,
    pattern: &Pattern,
    known: &KnownLengths,
    ellipsis: &Ellipsis,
) -> Result<SubAxisLengths, Error> {
    let mut lens: SubAxisLengths = known.iter().map(|len| len.unwrap_or(1)).collect();
    let mut axes = request.shape.iter().copied().enumerate();
    for group in &pattern.left.0 {
        if ellipsis.is(&group.members) {
            lens.extend(axes.by_ref().take(ellipsis.sub_axes.len()).map(|(_, len)| len));
            continue;
        }
        let (axis, len) = axes.next().expect("the rank was checked");
        let text = &request.pattern[group.span.clone()];
        let product = group.members.iter().try_fold(1, |product, &i| lens[i].checked_mul(product));
        let Some(product) = product else {
            return Err(request.too_large(format_args!("the length of `{text}` overflows")));
        };
        let wanted = match group.members.iter().find(|&&i| known[i].is_none()) {
            Some(&unknown) if len.is_multiple_of(product) => {
                lens[unknown] = len / product;
                continue;
            }
            None if len == product => continue,
            Some(_) => "a multiple of",
            None => "length",
        };
        return Err(request.invalid(format_args!(
            "`{text}` needs {wanted} {product}, and input axis {axis} has length {len}"
        )));
    }
    Ok(lens)
}
