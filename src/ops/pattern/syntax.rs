//! Reads the text of a pattern.

use std::{fmt, ops::Range};

use unicode_ident::{is_xid_continue, is_xid_start};

/// The longest pattern, in bytes. With [`MAX_AXES`], it bounds the work and what the cache keeps.
pub(super) const MAX_BYTES: usize = 1024;
/// The most sub-axes in a pattern, and the most axes on either side.
pub(super) const MAX_AXES: usize = 64;

/// A parsed pattern. In `b (h p) -> b h p`, the names are `b`, `h` and `p`, the left side has two
/// groups, and the right side three.
#[derive(Debug)]
pub(super) struct Pattern {
    /// Each sub-axis once, in order of appearance. No two numbers are the same sub-axis.
    pub names: Vec<Name>,
    pub left: PatternSide,
    pub right: PatternSide,
}

#[derive(Debug, PartialEq)]
pub(super) enum Name {
    Word(Box<str>),
    /// A length of 2 or more.
    Number(usize),
    Ellipsis,
}

/// What stands on one side of the arrow.
#[derive(Debug, Default)]
pub(super) struct PatternSide(pub Vec<Group>);

/// One axis of a tensor, or an ellipsis that stands alone.
#[derive(Debug)]
pub(super) struct Group {
    /// Indices into the names, slowest first. `1` and `()` have none.
    pub members: Vec<usize>,
    pub bracketed: bool,
    /// Where it stands in the text.
    pub span: Range<usize>,
}

impl PatternSide {
    pub fn members(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|group| group.members.iter().copied())
    }

    pub fn has(&self, name: usize) -> bool {
        self.members().any(|member| member == name)
    }
}

impl Pattern {
    /// The error holds only the reason. The caller adds the op, the pattern and the shape.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("it has {} bytes, and the limit is {MAX_BYTES}", text.len()));
        }
        let arrow = match (text.find("->"), text.rfind("->")) {
            (Some(first), Some(last)) if first == last => first,
            _ => return Err("there must be one `->` between the input and the output".into()),
        };
        let mut parser = Parser { text, names: Vec::new() };
        let left = parser.side(0..arrow, "left")?;
        let right = parser.side(arrow + 2..text.len(), "right")?;
        let pattern = Self { names: parser.names, left, right };
        if let Some(ellipsis) = pattern.ellipsis() {
            match pattern.left.0.iter().find(|group| group.members.contains(&ellipsis)) {
                None => return Err("`...` is on the right, but not on the left".into()),
                Some(group) if group.bracketed => {
                    return Err("`...` cannot stand in brackets on the left".into());
                }
                Some(_) => {}
            }
        }
        Ok(pattern)
    }

    pub fn ellipsis(&self) -> Option<usize> {
        self.names.iter().position(|name| *name == Name::Ellipsis)
    }

    pub fn find(&self, word: &str) -> Option<usize> {
        self.names.iter().position(|name| name.is(word))
    }
}

struct Parser<'a> {
    text: &'a str,
    names: Vec<Name>,
}

impl Parser<'_> {
    fn side(&mut self, span: Range<usize>, which: &str) -> Result<PatternSide, String> {
        let mut side = PatternSide::default();
        let mut open = false;
        for span in tokens(self.text, span) {
            match &self.text[span.clone()] {
                " " => continue,
                "(" if open => return Err(format!("brackets are nested on the {which}")),
                ")" if !open => return Err(format!("a `)` on the {which} closes no bracket")),
                "(" => {
                    open = true;
                    side.0.push(Group { members: Vec::new(), bracketed: true, span });
                }
                ")" => {
                    open = false;
                    side.0.last_mut().expect("a group is open").span.end = span.end;
                }
                token => {
                    let member = Name::parse(token)?.map(|name| self.index_of(name));
                    if member.is_some_and(|member| side.has(member)) {
                        return Err(format!("`{token}` appears twice on the {which}"));
                    }
                    if !open {
                        side.0.push(Group { members: Vec::new(), bracketed: false, span });
                    }
                    side.0.last_mut().expect("a group was pushed").members.extend(member);
                }
            }
            // An ellipsis may turn out to be no axis, so the exact count waits for the shape.
            if self.names.len().max(side.0.len()) > MAX_AXES + 1 {
                return Err(too_many_axes());
            }
        }
        match open {
            true => Err(format!("a `(` on the {which} is never closed")),
            false => Ok(side),
        }
    }

    /// The index of a name, which is added if it is new. A number is always new.
    fn index_of(&mut self, name: Name) -> usize {
        let known = self.names.iter().position(|known| *known == name);
        known.filter(|_| !matches!(name, Name::Number(_))).unwrap_or_else(|| {
            self.names.push(name);
            self.names.len() - 1
        })
    }
}

pub(super) fn too_many_axes() -> String {
    format!("it has more than {MAX_AXES} axes")
}

/// Each space and bracket in this span of the text, and each run of characters between them.
fn tokens(text: &str, mut span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = span.start;
        let len = text[span.clone()].find([' ', '(', ')']).map_or(span.len(), |len| len.max(1));
        span.start += len;
        (len > 0).then_some(start..span.start)
    })
}

impl Name {
    pub fn is(&self, word: &str) -> bool {
        matches!(self, Self::Word(own) if **own == *word)
    }

    /// Gives `None` for `1`, which adds nothing to its group and so needs no name.
    pub fn parse(token: &str) -> Result<Option<Self>, String> {
        if token == "..." || token == "…" {
            return Ok(Some(Self::Ellipsis));
        }
        if token.bytes().all(|byte| byte.is_ascii_digit()) {
            return match token.parse() {
                Ok(0) => Err(format!("the unnamed length `{token}` must be positive")),
                Ok(1) => Ok(None),
                Ok(len) => Ok(Some(Self::Number(len))),
                Err(_) => Err(format!("the unnamed length `{token}` overflows")),
            };
        }
        // A name is a Python identifier of letters, digits and underscores.
        let allowed = |c: char| c == '_' || (c.is_alphanumeric() && is_xid_continue(c));
        match token.chars().find(|&c| !allowed(c)) {
            Some('.' | '…') => {
                Err(format!("{token:?} has dots that are not a `...` standing by itself"))
            }
            Some(c) => Err(format!("{token:?} has the character {c:?}, which no name may hold")),
            None if !token.starts_with(is_xid_start) || token.ends_with('_') => {
                Err(format!("the name `{token}` must begin with a letter, and not end with `_`"))
            }
            None => Ok(Some(Self::Word(token.into()))),
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(word) => write!(f, "`{word}`"),
            Self::Number(len) => write!(f, "`{len}`"),
            Self::Ellipsis => f.write_str("`...`"),
        }
    }
}
