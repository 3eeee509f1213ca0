//! A pattern, element by element.

use burn_shapeops::Reduce;

use crate::{
    reference::{Array, Term, indices, linear},
    support::pattern::Pattern,
};

pub fn apply(pattern: &Pattern, x: &Array) -> Array {
    let axes = pattern.axes(&x.shape);
    let shape = axes.output();
    let (left, right) = (axes.left.concat(), axes.right.concat());
    let mut sources = vec![Vec::new(); shape.iter().product()];
    for index in indices(&axes.lens) {
        let flat = |side: &[usize]| side.iter().fold(0, |flat, &i| flat * axes.lens[i] + index[i]);
        sources[flat(&right)].push(&x.terms[flat(&left)]);
    }
    let combine = |mut terms: Vec<&Term>| {
        let values = terms.iter().map(|term| term.value);
        let extreme = match pattern.reduce() {
            Some(Reduce::Max) => values.reduce(f64::max),
            Some(Reduce::Min) => values.reduce(f64::min),
            _ => None,
        };
        terms.retain(|term| extreme.is_none_or(|extreme| term.value == extreme));
        let shares = if pattern.reduce() == Some(Reduce::Sum) { 1 } else { terms.len() };
        let sum = linear(terms.into_iter().map(|term| (1.0 / shares as f64, term)));
        Term { value: extreme.unwrap_or(sum.value), ..sum }
    };
    Array { shape, terms: sources.into_iter().map(combine).collect() }
}
