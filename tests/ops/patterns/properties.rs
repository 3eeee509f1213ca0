//! Seeded random patterns, against the naive reading of them.

use burn::tensor::Device;
use burn_shapeops::{PatternOp, Reduce, pattern_output_shape};
use proptest::{collection::vec, option, prelude::*, sample::select};

use crate::{
    check::Call,
    layout::LAYOUTS,
    properties::{ALL, for_all},
    support::{op::Op, pattern::Pattern},
};

matrix!(rearrange, repeat, sum_and_mean, max_and_min, many_sub_axes);

const NAMES: [&str; 9] = ["b", "c", "h", "w", "p1", "p_2", "größe", "通道", "H"];
const SUM: PatternOp = PatternOp::Reduce(Reduce::Sum);
/// A sum of this many of the tests' values fits an f16.
const MOST_ELEMENTS: usize = 640;

/// What is drawn for one sub-axis.
#[derive(Clone, Debug)]
struct Drawn {
    len: usize,
    /// Whether one side lacks it, if the op allows that.
    lone: bool,
    /// Whether it is written as a number, or else has a size that it does not need.
    explicit: bool,
    /// On each side: where it stands, and whether it joins the axis before it.
    places: [(u8, bool); 2],
}

fn drawn() -> impl Strategy<Value = Drawn> {
    let long = select(&[8, 16, 19][..]);
    let len = prop_oneof![1 => Just(0usize), 5 => Just(1), 24 => 2..5usize, 12 => long];
    (len, any::<(bool, bool, [(u8, bool); 2])>())
        .prop_map(|(len, (lone, explicit, places))| Drawn { len, lone, explicit, places })
}

/// A valid pattern for `op`, and a shape for it. Neither side has more than six axes.
fn patterns(op: PatternOp) -> impl Strategy<Value = (Pattern, Vec<usize>)> {
    let ellipsis = option::weighted(0.3, (vec(1..4usize, 0..3), drawn()));
    (vec(drawn(), 1..=NAMES.len()), ellipsis).prop_map(move |(mut axes, ellipsis)| {
        let mut room = MOST_ELEMENTS / ellipsis.iter().flat_map(|e| &e.0).product::<usize>();
        for axis in &mut axes {
            axis.lone &= op != PatternOp::Rearrange;
            let needs_terms = axis.lone && op != PatternOp::Repeat && op != SUM;
            axis.len = axis.len.clamp(usize::from(needs_terms), room);
            room /= axis.len.max(1);
        }
        write(op, &axes, ellipsis)
    })
}

fn write(
    op: PatternOp,
    axes: &[Drawn],
    ellipsis: Option<(Vec<usize>, Drawn)>,
) -> (Pattern, Vec<usize>) {
    let lacking = usize::from(op != PatternOp::Repeat);
    let most_groups = if ellipsis.is_some() { 4 } else { 6 };
    let [left, right] = [0, 1].map(|side| {
        let mut order: Vec<_> = (0..axes.len()).collect();
        order.retain(|&i| !(axes[i].lone && side == lacking));
        order.sort_by_key(|&i| axes[i].places[side].0);
        let mut groups: Vec<Vec<usize>> = vec![Vec::new()];
        for i in order {
            if !axes[i].places[side].1 && groups.len() < most_groups && groups[0].len() + i > 1 {
                groups.push(Vec::new());
            }
            groups.last_mut().unwrap().push(i);
        }
        groups
    });
    let is_number = |i: usize| axes[i].lone && axes[i].explicit && axes[i].len > 0;
    // One sub-axis of each input axis may be inferred, unless another is empty.
    let inferred = |i: usize| {
        let group = left.iter().find(|group| group.first() == Some(&i));
        !axes[i].explicit && group.is_some_and(|g| g[1..].iter().all(|&j| axes[j].len > 0))
    };
    let sized = (0..axes.len()).filter(|&i| !is_number(i) && !inferred(i));
    let sizes: Vec<_> = sized.map(|i| (NAMES[i], axes[i].len)).collect();
    let mut shape: Vec<usize> =
        left.iter().map(|group| group.iter().map(|&i| axes[i].len).product()).collect();

    let word = |&i: &usize| if is_number(i) { axes[i].len.to_string() } else { NAMES[i].into() };
    let group = |group: &Vec<usize>| match &group[..] {
        [only] => word(only),
        _ => format!("({})", group.iter().map(word).collect::<Vec<_>>().join("  ")),
    };
    let [mut left, mut right] =
        [left, right].map(|side| side.iter().map(group).collect::<Vec<_>>());
    if let Some((lens, Drawn { lone, places, .. })) = ellipsis {
        let at = usize::from(places[0].0) % (left.len() + 1);
        left.insert(at, "...".into());
        shape.splice(at..at, lens);
        if !(lone && matches!(op, PatternOp::Reduce(_))) {
            let at = usize::from(places[1].0) % (right.len() + 1);
            right.insert(at, if places[1].1 { "(... 1)" } else { "..." }.into());
        }
    }
    (Pattern::new(op, &format!("{} -> {}", left.join(" "), right.join(" ")), &sizes), shape)
}

fn check_all(device: &Device, op: PatternOp, takes: fn(&str) -> bool) {
    let dtypes: Vec<_> = ALL.iter().copied().filter(|dtype| takes(dtype)).collect();
    let calls = (patterns(op), select(dtypes), select(&LAYOUTS[..]), 0..1000u64);
    for_all(device, calls, |((pattern, shape), dtype, layout, seed)| {
        let call = Call::new(Op::Pattern(pattern), &[&shape], dtype).with_layout(layout);
        Call { seed, ..call }.check(device);
    });
}

fn rearrange(device: &Device) {
    check_all(device, PatternOp::Rearrange, |_| true);
}

fn repeat(device: &Device) {
    check_all(device, PatternOp::Repeat, |_| true);
}

fn sum_and_mean(device: &Device) {
    check_all(device, SUM, |dtype| dtype != "bool");
    check_all(device, PatternOp::Reduce(Reduce::Mean), |dtype| dtype.contains('f'));
}

fn max_and_min(device: &Device) {
    check_all(device, PatternOp::Reduce(Reduce::Max), |_| true);
    check_all(device, PatternOp::Reduce(Reduce::Min), |_| true);
}

/// No two of these stay neighbours, so there are more than a stock op can take at once.
fn many_sub_axes(device: &Device) {
    let sizes = ["a", "b", "c", "d", "e", "f", "g", "h", "i"].map(|name| (name, 2));
    for (op, text) in [
        (PatternOp::Rearrange, "(a b c d e) (f g h i j) -> (j h f d b) (i g e c a)"),
        (PatternOp::Repeat, "(a b c d e) (f g h i j) -> (j 2 h f 3 d b) (i g e c a 2)"),
        (PatternOp::Reduce(Reduce::Max), "(a b c d e) (f g h i j) -> (i g) (e c a)"),
    ] {
        Call::new(Op::Pattern(Pattern::new(op, text, &sizes)), &[&[32, 48]], "f32").check(device);
    }
}

fn shape_of(pattern: &Pattern, shape: &[usize]) -> Result<Vec<usize>, String> {
    let output = pattern_output_shape(shape, pattern.op, &pattern.text, &pattern.sizes);
    output.map(|output| output.to_vec()).map_err(|error| error.to_string())
}

/// A few edits to a valid pattern. Then it is refused with its text and the shape, or it means what
/// the naive reading says.
#[test]
fn the_parser_refuses_or_agrees() {
    let pieces = [" ", "(", ")", "()", "...", ".", "->", "1", "0", "2", "b", "_", "²", ",", "\t"];
    let edits = vec((any::<usize>(), option::of(select(pieces.to_vec()))), 0..4);
    let any_op = select(vec![PatternOp::Rearrange, PatternOp::Repeat, SUM]);
    let batches = vec((any_op.prop_flat_map(patterns), edits), 25);
    for_all(&Device::default(), batches, |batch| {
        for ((valid, shape), edits) in batch {
            let mut pieces: Vec<_> = valid.text.chars().map(String::from).collect();
            for (at, piece) in &edits {
                let at = at % pieces.len();
                pieces[at] = piece.map_or(String::new(), |piece| format!("{piece}{}", pieces[at]));
            }
            let edited = Pattern::new(valid.op, &pieces.concat(), &valid.sizes);
            match shape_of(&edited, &shape) {
                Ok(output) => assert_eq!(output, edited.axes(&shape).output(), "{edited:?}"),
                Err(error) => {
                    let start = format!("{}: pattern {:?}", edited.name(), edited.text);
                    assert!(!edits.is_empty() && error.starts_with(&start), "{error}");
                    assert!(error.ends_with(&format!("(input shape {shape:?})")), "{error}");
                }
            }
        }
    });
}
