//! A resize, with its arguments as PyTorch or ONNX names them.

use burn_shapeops::{OnnxAttributes, Resize, ResizeTo, Scale};
use serde_json::Value;

use super::op::{float, get};

#[derive(Clone, Debug)]
pub struct Resizing {
    /// As a case has them.
    pub args: Value,
    pub to: ResizeTo,
    pub options: Resize,
}

impl Resizing {
    pub fn parse(args: &Value) -> Self {
        let is_set = |key: &str| args[key] == true || args[key] == 1;
        let options = match args["mode"].as_str().unwrap_or("nearest") {
            "nearest" => Resize::nearest(),
            "nearest-exact" => Resize::nearest_exact(),
            "linear" | "bilinear" | "trilinear" => Resize::linear(),
            "cubic" | "bicubic" => Resize::cubic(),
            "area" => Resize::area(),
            mode => panic!("unknown mode {mode}"),
        };
        let mut options = options
            .with_dims(get::<Vec<isize>>(&args["dims"]))
            .with_align_corners(is_set("align_corners"))
            .with_antialias(is_set("antialias"));
        if args["library"] == "onnx" {
            let mut attributes = args.as_object().expect("arguments have names").clone();
            let kept =
                ["coordinate_transformation_mode", "nearest_mode", "keep_aspect_ratio_policy"];
            attributes.retain(|key, _| kept.contains(&&key[..]) || key == "cubic_coeff_a");
            let attributes: OnnxAttributes = get(&attributes.into());
            options = options.with_onnx(attributes.with_exclude_outside(is_set("exclude_outside")));
        }
        let to = match Self::list(args, ["scale_factor", "scales"]) {
            Some(scales) => Scale(scales.iter().map(float).collect::<Vec<_>>()).into(),
            None => {
                let sizes = Self::list(args, ["size", "sizes"]).expect("sizes or scales");
                let size = |size: &Value| size.as_number().and_then(|size| size.as_i128());
                sizes.iter().map(|len| size(len).expect("an integer")).collect::<Vec<_>>().into()
            }
        };
        Self { args: args.clone(), to, options }
    }

    /// The list that has PyTorch's name or ONNX's.
    pub fn list<'a>(args: &'a Value, names: [&str; 2]) -> Option<&'a Vec<Value>> {
        names.iter().find_map(|&name| args[name].as_array())
    }

    pub fn mode(&self) -> &str {
        self.args["mode"].as_str().unwrap_or("nearest")
    }

    /// The resized axes of a tensor of this rank.
    pub fn axes(&self, rank: usize) -> Vec<usize> {
        let dims: Vec<isize> = get(&self.args["dims"]);
        dims.iter().map(|dim| dim.rem_euclid(rank as isize) as usize).collect()
    }
}
