//! The ops that build a batch, as the case and workload files name them.

use std::ops::Range;

use burn::{
    prelude::*,
    tensor::{DType, kind::Basic},
};
use burn_shapeops::{Fill, ImageFilter, ImageView, Sample, Side, prelude::*};
use serde_json::Value;

use super::{
    op::{Statistics, fill, get},
    tensor::Any,
};

pub enum Batch {
    Rows { dim: isize, counts: Box<Tensor<2, Int>>, size: Option<usize> },
    Stack { fill: Fill, before: bool, options: StackOptions },
    Images(Box<Images>),
}

pub struct Images {
    pub images: Vec<Image>,
    pub size: [usize; 2],
    pub statistics: Statistics,
    pub fill: Option<Vec<f64>>,
    pub device: Device,
}

/// A decoded image in host memory, and its window.
pub struct Image {
    /// With junk between the rows.
    pub samples: TensorData,
    pub shape: [usize; 3],
    pub row_stride: usize,
    /// `[top, left, height, width]`
    pub crop: [usize; 4],
    pub resized: Option<[usize; 2]>,
    pub filter: ImageFilter,
    pub border: Option<Border>,
    pub origin: [isize; 2],
    pub mirror: bool,
}

/// A call whose arguments are ready.
pub type Staged<'a> = Box<dyn FnOnce() -> Any + 'a>;

/// The dtype of an op's inputs if they stay in host memory, where no device need have it.
pub fn host_dtype(op: &str, dtype: &str) -> Option<DType> {
    [DType::U8, DType::U16]
        .into_iter()
        .find(|sample| op == "image_windows" && sample.name() == dtype)
}

impl Batch {
    /// `None` for any other op. Only `image_windows` takes `inputs`, and then no tensors.
    pub fn parse(
        name: &str,
        args: &Value,
        inputs: impl Iterator<Item = TensorData>,
        device: &Device,
    ) -> Option<Self> {
        Some(match name {
            "repeat_rows" => {
                let rows: Vec<Vec<i64>> = get(&args["counts"]);
                let data = TensorData::new(rows.concat(), [rows.len(), rows[0].len()]);
                let counts = Box::new(Tensor::from_data(data, device));
                Self::Rows { dim: get(&args["dim"]), counts, size: get(&args["output_size"]) }
            }
            "pad_stack" => {
                let (fill, before) = (fill(&args["value"]), args["side"] == "before");
                let options = StackOptions::new()
                    .with_fill(fill)
                    .with_side(if before { Side::Before } else { Side::After })
                    .with_multiple(get::<Option<Vec<i64>>>(&args["multiple"]).unwrap_or_default());
                Self::Stack { fill, before, options }
            }
            "image_windows" => Self::Images(Box::new(Images {
                images: inputs.enumerate().map(|(i, data)| Image::new(&data, args, i)).collect(),
                size: get(&args["size"]),
                statistics: Statistics { mean: get(&args["mean"]), std: get(&args["std"]) },
                fill: get(&args["fill"]),
                device: device.clone(),
            })),
            _ => return None,
        })
    }

    /// The name that the op's errors begin with.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Rows { .. } => "repeat_interleave_rows",
            Self::Stack { .. } => "pad_stack",
            Self::Images(_) => "image_batch",
        }
    }

    /// Makes the lists that a caller would have, so that what remains is the op's own work.
    pub fn stage(&self, inputs: &[Any]) -> Staged<'_> {
        match self {
            Self::Images(batch) if batch.images[0].samples.dtype() == DType::U8 => {
                batch.stage::<u8>()
            }
            Self::Images(batch) => batch.stage::<u16>(),
            _ if inputs[0].dtype().is_bool() => self.with_kind::<Bool>(inputs),
            _ if inputs[0].dtype().is_float() => self.with_kind::<Float>(inputs),
            _ => self.with_kind::<Int>(inputs),
        }
    }

    fn with_kind<K: Basic + 'static>(&self, inputs: &[Any]) -> Staged<'_> {
        macro_rules! ranks {
            ($($rank:literal)*) => {
                match inputs[0].shape().len() {
                    $($rank => self.with_rank::<$rank, { $rank + 1 }, K>(inputs),)*
                    rank => panic!("rank {rank} is not covered"),
                }
            };
        }
        ranks!(1 2 3 4 5 6 7)
    }

    fn with_rank<const D: usize, const D2: usize, K: Basic + 'static>(
        &self,
        inputs: &[Any],
    ) -> Staged<'_> {
        let typed = |x: &Any| Tensor::<D, K>::from_dispatch(x.0.clone());
        match self {
            Self::Rows { dim, counts, size } => {
                let (x, counts) = (typed(&inputs[0]), Tensor::clone(counts));
                Box::new(move || Any(x.repeat_interleave_rows(*dim, counts, *size).into_dispatch()))
            }
            Self::Stack { options, .. } => {
                let items = inputs.iter().map(typed).collect();
                Box::new(move || Any(pad_stack::<D, D2, K>(items, options).into_dispatch()))
            }
            Self::Images(_) => unreachable!("images are no tensors"),
        }
    }
}

impl Images {
    fn stage<S: Sample>(&self) -> Staged<'_> {
        let views: Vec<_> = self.images.iter().map(Image::view::<S>).collect();
        let Statistics { mean, std } = &self.statistics;
        let options = ImageOptions::new().with_mean(mean).with_std(std);
        let options = self.fill.iter().fold(options, ImageOptions::with_fill);
        Box::new(
            move || Any(image_batch(&views, self.size, &options, &self.device).into_dispatch()),
        )
    }
}

impl Image {
    fn new(pixels: &TensorData, args: &Value, index: usize) -> Self {
        let (shape, dtype) = (pixels.shape().dims::<3>(), pixels.dtype());
        let padding = get::<Option<usize>>(&args["row_padding"]).unwrap_or(0);
        let row = shape[1] * shape[2];
        let rows: Vec<_> = pixels.as_bytes().chunks((row * dtype.size()).max(1)).collect();
        let bytes = rows.join(&vec![0xa5; padding * dtype.size()][..]);
        let len = bytes.len() / dtype.size();
        Self {
            samples: TensorData::from_bytes_vec(bytes, [len], dtype),
            shape,
            row_stride: row + padding,
            crop: get::<Option<_>>(&args["crops"][index]).unwrap_or([0, 0, shape[0], shape[1]]),
            resized: get(&args["resized"][index]),
            filter: get::<Option<_>>(&args["filter"]).unwrap_or_default(),
            border: get(&args["border"]),
            origin: get(&args["origins"][index]),
            mirror: args["mirror"][index] == true,
        }
    }

    /// `[height, width]` after the crop and the resize.
    pub fn size(&self) -> [usize; 2] {
        self.resized.unwrap_or([self.crop[2], self.crop[3]])
    }

    /// The rows and the columns of a window of `size` that lie on the image, before mirroring.
    pub fn covered(&self, size: [usize; 2]) -> [Range<usize>; 2] {
        [0, 1].map(|axis| {
            let edge = |at: usize| (at as isize - self.origin[axis]).clamp(0, size[axis] as isize);
            edge(0) as usize..edge(self.size()[axis]) as usize
        })
    }

    fn view<S: Sample>(&self) -> ImageView<'_, S> {
        let [top, left, height, width] = self.crop;
        let view =
            ImageView::new(self.samples.as_slice().expect("samples of one dtype"), self.shape)
                .with_row_stride(self.row_stride)
                .with_crop(top, left, [height, width])
                .with_filter(self.filter)
                .with_origin(self.origin[0], self.origin[1])
                .with_mirror(self.mirror);
        let view = self.resized.into_iter().fold(view, ImageView::with_resize);
        self.border.into_iter().fold(view, ImageView::with_border)
    }
}
