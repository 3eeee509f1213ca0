//! Keeps parsed patterns, and the plans last made from each.
//!
//! Each thread has its own, so that a repeated call takes no lock and allocates nothing.

use std::{
    cell::RefCell,
    collections::{HashMap, VecDeque},
    rc::Rc,
};

use rustc_hash::FxBuildHasher;

use super::{op::PatternOp, request::PatternRequest, resolve::Resolved, syntax::Pattern};
use crate::error::Error;

/// The most patterns that are kept, which is far more than a model has. One more empties the cache.
const PATTERNS: usize = 256;
/// The most plans that are kept for one pattern. A U-Net needs one for each of its resolutions.
const USES: usize = 8;

/// The standard hasher would take a third of a look-up's time. It guards against collisions, which
/// do no harm among so few entries.
#[derive(Default)]
struct PatternCache(HashMap<Box<str>, CachedPattern, FxBuildHasher>);

struct CachedPattern {
    pattern: Pattern,
    /// The newest first.
    uses: VecDeque<CachedPlan>,
}

struct CachedPlan {
    op: PatternOp,
    /// The sizes that were given, with each name replaced by its index among the pattern's names.
    sizes: Vec<(usize, usize)>,
    resolved: Rc<Resolved>,
}

pub(super) fn resolve(request: &PatternRequest) -> Result<Rc<Resolved>, Error> {
    thread_local!(static CACHE: RefCell<PatternCache> = RefCell::default());
    // The cache is gone if a destructor calls this while its thread ends. A fresh one serves then.
    let cached = CACHE.try_with(|cache| cache.borrow_mut().resolve(request));
    cached.unwrap_or_else(|_| PatternCache::default().resolve(request))
}

impl PatternCache {
    fn resolve(&mut self, request: &PatternRequest) -> Result<Rc<Resolved>, Error> {
        if let Some(entry) = self.0.get_mut(request.pattern) {
            return entry.resolve(request);
        }
        let pattern = Pattern::parse(request.pattern).map_err(|reason| request.invalid(reason))?;
        if self.0.len() == PATTERNS {
            self.0.clear();
        }
        let entry = CachedPattern { pattern, uses: VecDeque::new() };
        self.0.entry(request.pattern.into()).or_insert(entry).resolve(request)
    }
}

impl CachedPattern {
    fn resolve(&mut self, request: &PatternRequest) -> Result<Rc<Resolved>, Error> {
        let same_size = |(&(i, len), &(word, given)): (&(usize, usize), &(&str, usize))| {
            len == given && self.pattern.names[i].is(word)
        };
        let earlier = self.uses.iter().find(|earlier| {
            earlier.op == request.op
                && earlier.resolved.plan.call().shape == request.shape
                && earlier.sizes.len() == request.sizes.len()
                && earlier.sizes.iter().zip(request.sizes).all(same_size)
        });
        if let Some(earlier) = earlier {
            return Ok(earlier.resolved.clone());
        }
        let resolved = Rc::new(Resolved::new(request, &self.pattern)?);
        let index = |word| self.pattern.find(word).expect("the sizes were checked");
        let sizes = request.sizes.iter().map(|&(word, len)| (index(word), len)).collect();
        self.uses.truncate(USES - 1);
        self.uses.push_front(CachedPlan { op: request.op, sizes, resolved: resolved.clone() });
        Ok(resolved)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::pattern::op::Reduce;

    const SUM: PatternOp = PatternOp::Reduce(Reduce::Sum);
    const REQUEST: PatternRequest =
        PatternRequest { op: SUM, pattern: "(a b) -> b", sizes: &[("a", 2)], shape: &[6] };

    #[test]
    fn a_plan_is_reused_for_the_same_request_only() {
        let mut cache = PatternCache::default();
        let first = cache.resolve(&REQUEST).unwrap();
        for other in [
            PatternRequest { op: PatternOp::Reduce(Reduce::Max), ..REQUEST },
            PatternRequest { pattern: "(a b) -> a", ..REQUEST },
            PatternRequest { sizes: &[("a", 3)], ..REQUEST },
            PatternRequest { sizes: &[("b", 2)], ..REQUEST },
            PatternRequest { sizes: &[("a", 2), ("b", 3)], ..REQUEST },
            PatternRequest { shape: &[8], ..REQUEST },
        ] {
            assert!(!Rc::ptr_eq(&first, &cache.resolve(&other).unwrap()), "{other}");
        }
        assert!(Rc::ptr_eq(&first, &cache.resolve(&REQUEST).unwrap()));
    }

    #[test]
    fn what_is_kept_is_bounded() {
        let mut cache = PatternCache::default();
        for i in 0..3 * PATTERNS {
            cache
                .resolve(&PatternRequest { pattern: &format!("(a b{i}) -> a"), ..REQUEST })
                .unwrap();
            cache.resolve(&PatternRequest { shape: &[2 * i], ..REQUEST }).unwrap();
            assert!(cache.0.len() <= PATTERNS && cache.0[REQUEST.pattern].uses.len() <= USES);
        }
    }
}
