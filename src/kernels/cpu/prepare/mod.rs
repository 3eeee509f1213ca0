//! Resizes host images, and gives them their borders, before the per-channel map reads them.
//!
//! The map knows only a window on a plain image, with a fill around it. So whatever else a view
//! asks for is made here, as samples, in slabs of a few rows. On the CPU each slab goes straight
//! on to the map while it is in the cache ([`Slabs`]). For a GPU all are made first, and then
//! uploaded together ([`with_prepared`]).

mod columns;
mod pick;
mod recipe;
mod resample;
mod rows;
mod samples;
mod weigh;

use std::{
    ops::Range,
    sync::{Mutex, OnceLock},
};

use self::{
    recipe::{Recipe, Workspace},
    resample::ROWS_AT_ONCE,
    samples::Samples,
};
use crate::{
    error::{Call, Error},
    task::{HostImage, HostImages},
};

/// What threads must know to share a batch, beside the size of the result.
pub(super) struct Cost {
    /// The bytes of the images that are resized. With a small result, they are most of the work.
    pub bytes: usize,
    /// A plane should be cut only at multiples of this, since rows are resized several at once.
    pub grain: usize,
}

impl Cost {
    pub const NONE: Self = Self { bytes: 0, grain: 1 };
}

/// Makes the slabs of a batch, for any number of threads at once.
pub(super) struct Slabs<'a, 'i> {
    call: Call<'a>,
    images: &'a HostImages<'i>,
    /// The memory that no thread is using: for a slab, and for making it.
    spare: Mutex<Vec<(Samples, Workspace)>>,
    refusal: OnceLock<Error>,
}

impl<'a, 'i> Slabs<'a, 'i> {
    pub fn new(call: Call<'a>, images: &'a HostImages<'i>) -> Self {
        Self { call, images, spare: Mutex::default(), refusal: OnceLock::new() }
    }

    pub fn cost(&self) -> Cost {
        let HostImages { count, size, channels, sample, get, .. } = *self.images;
        let resized = (0..count).map(get).filter(|image| image.resized.is_some());
        let each = resized.map(|image| image.size[0] * image.size[1] * channels * sample.size());
        match each.fold(0, usize::saturating_add) {
            0 => Cost::NONE,
            bytes => Cost { bytes, grain: size[1] * size[0].min(ROWS_AT_ONCE) },
        }
    }

    /// Cuts these outputs of one image's planes into ranges, and calls `write` on each in turn,
    /// with a plain image to read them from. Whatever memory is refused, every range is written.
    pub fn for_each(
        &self,
        index: usize,
        outputs: Range<usize>,
        mut write: impl FnMut(HostImage, Range<usize>),
    ) {
        let (image, width) = ((self.images.get)(index), self.images.size[1]);
        let Some(recipe) = Recipe::new(self.call, self.images, image).transpose() else {
            return write(image, outputs);
        };
        let mut next = outputs.start;
        self.with_memory(|samples, workspace| {
            let recipe = recipe?;
            for slab in recipe.slabs(outputs.start / width..outputs.end.div_ceil(width)) {
                let len = recipe.bytes(&slab);
                let bytes = samples.take(self.call, recipe.planes * len)?;
                for (plane, to) in bytes.chunks_mut(len).enumerate() {
                    recipe.make(self.call, plane, &slab, to, workspace)?;
                }
                let end = outputs.end.min(slab.end * width);
                write(recipe.result(&slab, bytes), next..end);
                next = end;
            }
            Ok(())
        });
        if next < outputs.end {
            // What is left lies outside the image.
            write(HostImage::whole(&[], [0, 0, self.images.channels]), next..outputs.end);
        }
    }

    /// The error, if memory was refused for any slab.
    pub fn finish(self) -> Result<(), Error> {
        self.refusal.into_inner().map_or(Ok(()), Err)
    }

    fn with_memory(&self, work: impl FnOnce(&mut Samples, &mut Workspace) -> Result<(), Error>) {
        let spare = || self.spare.lock().expect("nothing panics under the lock");
        let (mut samples, mut workspace) = spare().pop().unwrap_or_default();
        if let Err(error) = work(&mut samples, &mut workspace) {
            self.refusal.get_or_init(|| error);
        }
        spare().push((samples, workspace));
    }
}

/// Calls `then` with the same batch as plain images, which need no resize and no border.
#[cfg(feature = "cube")]
pub(crate) fn with_prepared<R>(
    call: Call,
    images: &HostImages,
    then: impl FnOnce(&HostImages) -> Result<R, Error>,
) -> Result<R, Error> {
    use super::memory::threads;

    if (0..images.count).all(|index| (images.get)(index).is_plain()) {
        return then(images);
    }
    let slabs = Slabs::new(call, images);
    let mut work = slabs.cost().bytes;
    let mut prepared = call.reserve(images.count)?;
    for image in (0..images.count).map(images.get) {
        prepared.push(Recipe::new(call, images, image)?.map(|recipe| (recipe, Samples::default())));
    }
    let mut jobs = Vec::new();
    for (recipe, samples) in prepared.iter_mut().flatten() {
        let mut rest = samples.take(call, recipe.planes * recipe.bytes(&recipe.made[0]))?;
        work = work.saturating_add(rest.len());
        for plane in 0..recipe.planes {
            for slab in recipe.slabs(0..images.size[0]) {
                let to = rest.split_off_mut(..recipe.bytes(&slab));
                jobs.push((&*recipe, plane, slab, to.expect("the slabs add up to the planes")));
            }
        }
    }
    threads::for_each_chunk(&mut jobs, 1, work, |_, jobs| {
        slabs.with_memory(|_, workspace| {
            jobs.iter_mut().try_for_each(|(recipe, plane, slab, to)| {
                recipe.make(call, *plane, slab, to, workspace)
            })
        })
    });
    slabs.finish()?;
    let get = |index: usize| match &prepared[index] {
        Some((recipe, samples)) => recipe.result(&recipe.made[0], samples.bytes()),
        None => (images.get)(index),
    };
    then(&HostImages { get: &get, ..*images })
}
