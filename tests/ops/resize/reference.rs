//! A resize as a matrix for each axis, written from PyTorch's and ONNX's definitions.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{op::float, resize::Resizing};

/// For each output, its inputs and their weights.
pub type Matrix = Vec<Vec<(usize, f64)>>;

/// Each resized axis of a tensor of this shape, with its matrix.
pub fn matrices(resizing: &Resizing, shape: &[usize]) -> Vec<(usize, Matrix)> {
    let (args, axes) = (&resizing.args, resizing.axes(shape.len()));
    let scales = Resizing::list(args, ["scale_factor", "scales"]);
    let matrix = |(place, &axis): (usize, &usize)| {
        let (input, scale) = (shape[axis], scales.map(|scales| float(&scales[place])));
        let size = || float(&Resizing::list(args, ["size", "sizes"]).unwrap()[place]);
        let output = scale.map_or_else(size, |scale| input as f64 * scale) as usize;
        let line = ResizedLine { args, input, output, scale, axes: axes.len() };
        let row = |p| if args["library"] == "onnx" { line.onnx(p) } else { line.pytorch(p) };
        (axis, (0..output).map(row).collect())
    };
    axes.iter().enumerate().map(matrix).collect()
}

/// The values and the shape that a resize makes of these. It keeps no slopes, so it can be large.
pub fn values(
    resizing: &Resizing,
    mut values: Vec<f64>,
    shape: &[usize],
) -> (Vec<f64>, Vec<usize>) {
    let mut shape = shape.to_vec();
    for (axis, matrix) in matrices(resizing, &shape) {
        let inner: usize = shape[axis + 1..].iter().product();
        let mut resized = Vec::new();
        for block in values.chunks((shape[axis] * inner).max(1)) {
            for row in &matrix {
                let sum =
                    |i| row.iter().map(|&(j, weight)| weight * block[j * inner + i]).sum::<f64>();
                resized.extend((0..inner).map(sum));
            }
        }
        (values, shape[axis]) = (resized, matrix.len());
    }
    (values, shape)
}

struct ResizedLine<'a> {
    args: &'a Value,
    input: usize,
    output: usize,
    scale: Option<f64>,
    /// How many axes are resized.
    axes: usize,
}

impl ResizedLine<'_> {
    fn pytorch(&self, p: usize) -> Vec<(usize, f64)> {
        let (input, output, at) = (self.input as f64, self.output as f64, p as f64);
        let (mode, same) = (self.args["mode"].as_str().unwrap(), self.input == self.output);
        let (corners, antialias) =
            (self.args["align_corners"] == true, self.args["antialias"] == true);
        let step = match corners {
            true if self.output == 1 => 0.0,
            true => (input - 1.0) / (output - 1.0),
            false => self.scale.map_or(input / output, f64::recip),
        };
        let x = if corners && !antialias { step * at } else { step * (at + 0.5) - 0.5 };
        match mode {
            "nearest" if same && self.axes == 2 => vec![(p, 1.0)],
            "nearest" => self.one((p as f32 * step as f32).floor()),
            "nearest-exact" => self.one(((p as f32 + 0.5) * step as f32).floor()),
            "area" => {
                let first = (at * input / output).floor() as usize;
                let end = ((at + 1.0) * input / output).ceil() as usize;
                (first..end).map(|j| (j, 1.0 / (end - first) as f64)).collect()
            }
            _ if same && (mode == "linear" || antialias) => vec![(p, 1.0)],
            _ if antialias => self.around(x, step.max(1.0), -0.5, true),
            _ => self.around(x, 1.0, -0.75, false),
        }
    }

    fn onnx(&self, p: usize) -> Vec<(usize, f64)> {
        let (input, output) = (self.input as f64, self.output as f64);
        let scale = self.scale.unwrap_or(output / input);
        // ONNX Runtime finds the nearest input in f32.
        macro_rules! centre {
            ($float:ty) => {{
                let [at, input, output, scale] =
                    [p as f64, input, output, scale].map(|x| x as $float);
                match self.args["coordinate_transformation_mode"].as_str().unwrap() {
                    "pytorch_half_pixel" if self.output == 1 => 0.0,
                    "align_corners" if p == 0 => 0.0,
                    "align_corners" => at * (input - 1.0) / (output - 1.0),
                    "asymmetric" => at / scale,
                    "half_pixel_symmetric" if self.scale.is_some() => {
                        (at + 0.5) / scale - 0.5 + input / 2.0 * (1.0 - output / (scale * input))
                    }
                    _ => (at + 0.5) / scale - 0.5,
                }
            }};
        }
        if self.args["mode"] == "nearest" {
            let x = centre!(f32);
            return self.one(match self.args["nearest_mode"].as_str().unwrap() {
                "floor" => x.floor(),
                "ceil" => x.ceil(),
                "round_prefer_floor" if (x - x.floor() - 0.5).abs() <= 1e-6 => x.floor(),
                "round_prefer_ceil" if (x - x.floor() - 0.5).abs() <= 1e-6 => x.ceil(),
                _ => x.round(),
            });
        }
        let widening = if self.args["antialias"] == 1 { scale.recip().max(1.0) } else { 1.0 };
        let (a, excludes) = (float(&self.args["cubic_coeff_a"]), self.args["exclude_outside"] == 1);
        self.around(centre!(f64), widening, a, excludes)
    }

    fn one(&self, index: f32) -> Vec<(usize, f64)> {
        vec![((index as usize).min(self.input - 1), 1.0)]
    }

    fn around(&self, x: f64, widening: f64, a: f64, excludes: bool) -> Vec<(usize, f64)> {
        let curve = |d: f64| match self.args["mode"] == "linear" {
            true => (1.0 - d).max(0.0),
            false if d <= 1.0 => (a + 2.0) * d.powi(3) - (a + 3.0) * d * d + 1.0,
            false if d < 2.0 => a * d.powi(3) - 5.0 * a * d * d + 8.0 * a * d - 4.0 * a,
            false => 0.0,
        };
        let (mut weights, last) = (BTreeMap::new(), self.input as i64 - 1);
        for j in (x - 2.0 * widening) as i64 - 1..=(x + 2.0 * widening) as i64 + 1 {
            if !excludes || (0..=last).contains(&j) {
                let weight = weights.entry(j.clamp(0, last) as usize).or_insert(0.0);
                *weight += curve((j as f64 - x).abs() / widening);
            }
        }
        weights.retain(|_, weight: &mut f64| weight.abs() > 1e-10);
        let total: f64 = weights.values().sum();
        weights.into_iter().map(|(j, weight)| (j, weight / total)).collect()
    }
}
