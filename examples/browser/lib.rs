//! Runs the ops on a photo in a browser. `scripts/serve_browser.sh` builds and serves the page.
//!
//! A panic would end the page's program, so whatever the user types meets a shape function first.

mod typed;

use burn::prelude::*;
use burn_shapeops::{image_into_bytes_async, pad_output_shape, prelude::*, try_image_from_bytes};
use wasm_bindgen::prelude::*;

use typed::{RGB, Refusal};

/// A photo on a device, as planes of red, green and blue.
#[wasm_bindgen]
pub struct Photo {
    planes: Tensor<3>,
}

/// What an `ImageData` is made of.
#[wasm_bindgen(getter_with_clone)]
pub struct Picture {
    pub rgba: Vec<u8>,
    pub width: usize,
}

/// The ops throw a `Refusal` for what the user typed, and an `Error` if the device fails.
#[wasm_bindgen]
impl Photo {
    /// Takes a canvas's pixels to WebGPU or to Flex.
    pub async fn load(
        rgba: &[u8],
        height: usize,
        width: usize,
        on_webgpu: bool,
    ) -> Result<Self, JsError> {
        let device = match on_webgpu {
            true => Device::wgpu_options().init_async().await.map_err(|error| {
                JsError::new(&format!("WebGPU did not start, so choose Flex: {error}"))
            })?,
            false => Device::flex(),
        };
        let planes = try_image_from_bytes(rgba, [height, width, 4], &ImageOptions::new(), &device)?;
        Ok(Self { planes: planes.narrow(0, 0, RGB) })
    }

    /// `border` is a [`Border`] as a config stores it. A negative width crops.
    pub async fn pad(&self, width: i32, border: &str) -> Result<Picture, JsValue> {
        let border: Border = serde_json::from_str(border).map_err(JsError::from)?;
        let pads = [(width, width); 2];
        pad_output_shape(self.planes.shape(), self.planes.dtype(), pads, border)
            .map_err(|error| Refusal::from_error("width", &error))?;
        draw(self.planes.clone().pad_with(pads, border)).await
    }

    /// The photo at this width, without antialiasing and then with it, side by side.
    pub async fn resize(&self, width: usize, cubic: bool) -> Result<Picture, JsValue> {
        let [_, full_height, full_width] = self.planes.dims();
        let size = [full_height * width / full_width, width];
        let mode = if cubic { Resize::cubic() } else { Resize::linear() };
        let resized =
            |antialias| self.planes.clone().resize(size, &mode.clone().with_antialias(antialias));
        draw(Tensor::cat(vec![resized(false), resized(true)], 2)).await
    }

    /// `sizes` gives lengths by name, as in `i = 4, j = 2`.
    pub async fn rearrange(&self, pattern: &str, sizes: &str) -> Result<Picture, JsValue> {
        let sizes = typed::sizes(sizes)?;
        typed::check_pattern(self.planes.shape(), pattern, &sizes)?;
        draw(self.planes.clone().rearrange(pattern, &sizes)).await
    }

    /// Moves each block into the channels, and lays those out side by side.
    pub async fn shuffle(&self, block: usize) -> Result<Picture, JsValue> {
        let whole = self.planes.clone().pad_to_multiple([block; 2], Border::Edge);
        let deep = whole.unsqueeze::<4>().space_to_depth(block, BlockOrder::CRD);
        draw(deep.rearrange("1 (c i j) h w -> c (i h) (j w)", &[("i", block), ("j", block)])).await
    }
}

async fn draw(planes: Tensor<3>) -> Result<Picture, JsValue> {
    let width = planes.dims()[2];
    let opaque = planes.pad_dim(0, (0, 1), Border::constant(1.0));
    let rgba = image_into_bytes_async(opaque, &ImageOptions::new()).await.map_err(JsError::from)?;
    Ok(Picture { rgba, width })
}
