//! Where blocks lie that are not evenly spaced.

/// The offsets of some blocks, in bytes.
pub(crate) struct Table {
    pub(super) entries: Vec<i32>,
    /// The lowest offset, and the highest.
    pub(super) span: [isize; 2],
    pub(super) has_constants: bool,
}

/// The entry of a block that is all constant.
pub(super) const CONSTANT: i32 = i32::MIN;

impl Table {
    pub fn with_capacity(len: usize) -> Self {
        Self { entries: Vec::with_capacity(len), span: [0; 2], has_constants: false }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// `None` is a block that is all constant.
    pub fn push(&mut self, offset: Option<i32>) {
        self.entries.push(offset.unwrap_or(CONSTANT));
        self.has_constants |= offset.is_none();
        let offset = offset.unwrap_or(0) as isize;
        self.span = [self.span[0].min(offset), self.span[1].max(offset)];
    }
}
