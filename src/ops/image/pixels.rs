//! The forms that decoded pixels come in.

use burn::tensor::Element;

mod sealed {
    pub trait Sample {
        /// The value of full brightness.
        const WHITE: f64;
    }

    pub trait Buffers<S>: Sized {
        /// Whether a list of these holds one buffer for each image.
        const SEPARATE: bool;

        fn buffers(list: &[Self]) -> Vec<&[S]>;
    }
}

/// One channel of one pixel: `u8` or `u16`. Sealed.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// let white = Tensor::<3>::ones([1, 1, 1], &Device::default());
/// assert_eq!(image_into_bytes::<u16, 3>(white, &ImageOptions::new()), [65535]);
/// ```
pub trait Sample: Element + bytemuck::Pod + sealed::Sample {}

/// An item of the list that [`image_from_bytes`](super::image_from_bytes) reads. Sealed.
///
/// A list of [`Sample`]s is one buffer. A list of `Vec`s, boxes, arrays or slices of them is a
/// batch with a buffer for each image.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// let batch = [vec![0u8, 255], vec![255, 0]];
/// let x = image_from_bytes(&batch, [2, 1, 2, 1], &ImageOptions::new(), &Device::default());
/// assert_eq!(x.into_data(), TensorData::from([[[[0f32, 1.]]], [[[1., 0.]]]]));
/// ```
pub trait Pixels: sealed::Buffers<Self::Sample> {
    /// The type of the samples.
    type Sample: Sample;
}

macro_rules! samples {
    ($($ty:ty)*) => {$(
        impl sealed::Sample for $ty {
            const WHITE: f64 = <$ty>::MAX as f64;
        }
        impl Sample for $ty {}
        impl sealed::Buffers<$ty> for $ty {
            const SEPARATE: bool = false;

            fn buffers(list: &[Self]) -> Vec<&[$ty]> {
                vec![list]
            }
        }
        impl Pixels for $ty {
            type Sample = $ty;
        }
    )*};
}
samples!(u8 u16);

macro_rules! buffers {
    ($($ty:ty $(where const $len:ident)?),*) => {$(
        impl<S: Sample $(, const $len: usize)?> sealed::Buffers<S> for $ty {
            const SEPARATE: bool = true;

            fn buffers(list: &[Self]) -> Vec<&[S]> {
                list.iter().map(|buffer| &buffer[..]).collect()
            }
        }
        impl<S: Sample $(, const $len: usize)?> Pixels for $ty {
            type Sample = S;
        }
    )*};
}
buffers!(Vec<S>, &Vec<S>, &[S], Box<[S]>, [S; N] where const N);
