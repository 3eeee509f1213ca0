//! Pads, shuffles and rearranges a photo in a browser. `scripts/serve_browser.sh` builds and serves it.
//!
//! A panic would end the page's program, so whatever the user types meets a shape function first.

use std::collections::BTreeMap;

use burn::prelude::*;
use burn_shapeops::{
    PatternOp, image_into_bytes_async, pad_output_shape, pattern_output_shape, prelude::*,
    try_image_from_bytes,
};
use wasm_bindgen::prelude::*;

const RGB: usize = 3;

/// A photo on a device, as planes of red, green and blue.
#[wasm_bindgen]
pub struct Photo {
    planes: Tensor<3>,
    #[wasm_bindgen(readonly)]
    pub on_webgpu: bool,
}

/// What an `ImageData` is made of.
#[wasm_bindgen(getter_with_clone)]
pub struct Picture {
    pub rgba: Vec<u8>,
    pub width: usize,
}

#[wasm_bindgen]
impl Photo {
    /// Takes a canvas's pixels to WebGPU, or to Flex if the browser has none.
    pub async fn load(rgba: &[u8], height: usize, width: usize) -> Result<Self, JsError> {
        let webgpu = Device::wgpu_options().init_async().await.ok();
        let (on_webgpu, device) = (webgpu.is_some(), webgpu.unwrap_or_else(Device::flex));
        let planes = try_image_from_bytes(rgba, [height, width, 4], &ImageOptions::new(), &device)?;
        Ok(Self { planes: planes.narrow(0, 0, RGB), on_webgpu })
    }

    /// `border` is a [`Border`] as a config stores it. A negative width crops.
    pub async fn pad(&self, width: i32, border: &str) -> Result<Picture, JsError> {
        let (pads, border) = ([(width, width); 2], serde_json::from_str::<Border>(border)?);
        pad_output_shape(self.planes.shape(), self.planes.dtype(), pads, border)?;
        draw(self.planes.clone().pad_with(pads, border)).await
    }

    /// Moves each block into the channels, and lays those out side by side.
    pub async fn shuffle(&self, block: usize) -> Result<Picture, JsError> {
        let whole = self.planes.clone().pad_to_multiple([block; 2], Border::Edge);
        let deep = whole.unsqueeze::<4>().space_to_depth(block, BlockOrder::CRD);
        draw(deep.rearrange("1 (c i j) h w -> c (i h) (j w)", &[("i", block), ("j", block)])).await
    }

    /// `sizes` is a JSON object of lengths by name.
    pub async fn rearrange(&self, pattern: &str, sizes: &str) -> Result<Picture, JsError> {
        let sizes: BTreeMap<&str, usize> = serde_json::from_str(sizes).map_err(|error| {
            JsError::new(&format!(r#"sizes must look like {{"i": 4, "j": 2}}: {error}"#))
        })?;
        let sizes = Vec::from_iter(sizes);
        let shape =
            pattern_output_shape(self.planes.shape(), PatternOp::Rearrange, pattern, &sizes)?;
        match shape.as_slice() {
            [RGB, _, _] => draw(self.planes.clone().rearrange(pattern, &sizes)).await,
            shape => Err(JsError::new(&format!("a picture is [3, h, w], and this is {shape:?}"))),
        }
    }
}

async fn draw(planes: Tensor<3>) -> Result<Picture, JsError> {
    let width = planes.dims()[2];
    let opaque = planes.pad_dim(0, (0, 1), Border::constant(1.0));
    Ok(Picture { rgba: image_into_bytes_async(opaque, &ImageOptions::new()).await?, width })
}
