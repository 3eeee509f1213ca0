//! Sequences of different lengths, either end to end or padded to one length.

use super::segment::{Origin, Segment};

/// The rule of an axis that holds sequences. On the *packed* side they lie end to end, and sequence
/// `i` is the indices `ends[i - 1]..ends[i]` of a rising table. On the *padded* side each has `size`
/// indices to itself.
///
/// With lengths 2, 0 and 1 and a size of 2, `[a, b, c]` is `[a, b, _, _, c, _]` once it is padded.
///
/// A table that only the device knows has not been checked. So a sequence may be longer than `size`,
/// and then loses its end that is towards the padding. The table may also stop short of the packed
/// axis. Whatever has no counterpart on the padded side is packed as 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SequenceRule {
    pub count: usize,
    pub size: usize,
    /// Whether the padding comes before each sequence, or after it.
    pub before: bool,
    /// The bits of the padding, if the rule pads. Without them it packs.
    pub fill: Option<u64>,
}

impl SequenceRule {
    /// The rule that goes the other way, and pads with zeros.
    pub fn inverse(self) -> Self {
        Self { fill: self.fill.xor(Some(0)), ..self }
    }

    /// The sequence that output `p` belongs to. It is `count` after the last one.
    pub fn sequence_of(&self, p: usize, ends: &[i64]) -> usize {
        match self.fill {
            Some(_) => p / self.size,
            None => ends.partition_point(|&end| end as usize <= p),
        }
    }

    /// The segment that begins at output `p`. `sequence` is that output's, or an earlier one, and is
    /// moved up to it.
    #[inline]
    pub fn segment(&self, p: usize, sequence: &mut usize, ends: &[i64]) -> Segment {
        let fill = Origin::Fill(self.fill.unwrap_or(0));
        loop {
            let Some(&end) = ends.get(*sequence) else {
                return Segment { len: usize::MAX, origin: fill };
            };
            let start = sequence.checked_sub(1).map_or(0, |before| ends[before]);
            let packed = start as usize..end as usize;
            let padded = *sequence * self.size..(*sequence + 1) * self.size;
            let (from, to) = if self.fill.is_some() { (packed, padded) } else { (padded, packed) };
            if p >= to.end {
                *sequence += 1;
                continue;
            }
            // The two ranges are aligned at their starts, or with the padding before, at their ends.
            let len = from.len().min(to.len());
            let [read, written] =
                [&from, &to].map(|side| if self.before { side.end - len } else { side.start });
            return match p.checked_sub(written) {
                None => Segment { len: written - p, origin: fill },
                Some(done) if done < len => Segment {
                    len: len - done,
                    origin: Origin::Read { index: read + done, step: 1 },
                },
                Some(_) => Segment { len: to.end - p, origin: fill },
            };
        }
    }
}
