//! The reference cases, and the calls that would block, for a page to run.

#[allow(dead_code, reason = "a page has no files to load")]
#[path = "../support/cases.rs"]
mod cases;
#[path = "../support/mod.rs"]
mod support;

use burn::prelude::*;
use burn_shapeops::{image_into_bytes_async, is_accelerated, prelude::*, try_image_into_bytes};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = console)]
    fn log(line: &str);
}

#[wasm_bindgen]
pub struct Runner {
    flex: Device,
    webgpu: Device,
}

#[wasm_bindgen]
impl Runner {
    pub async fn start() -> Result<Self, JsError> {
        let webgpu = Device::wgpu_options().init_async().await?;
        match is_accelerated(&webgpu) {
            true => Ok(Self { flex: Device::flex(), webgpu }),
            false => Err(JsError::new("WebGPU would take the fallback")),
        }
    }

    /// Runs these lines of cases on both devices, and returns how many failed.
    pub async fn cases(&self, lines: &str) -> Result<usize, JsError> {
        let cases = cases::parse(lines)?;
        let on_flex = cases::run("flex", &self.flex, &cases, log).await;
        Ok(on_flex + cases::run("webgpu", &self.webgpu, &cases, log).await)
    }

    /// Checks that each call that would wait for the GPU says what to do instead.
    pub async fn blocking_calls(&self) -> Result<(), JsError> {
        let (device, options) = (&self.webgpu, ImageOptions::new());
        let image = || Tensor::<3>::ones([1, 2, 2], device);
        let (list, rows) = (Tensor::ones([2], device), Tensor::ones([1, 2], device));
        let refusals = [
            try_image_into_bytes::<u8, 3>(image(), &options).err(),
            image().try_repeat_interleave_tensor(1, list, None).err(),
            image().try_repeat_interleave_rows(1, rows, None).err(),
        ];
        for refusal in refusals.map(|error| error.map(|error| error.to_string())) {
            if !refusal.as_ref().is_some_and(|message| message.contains("_async")) {
                return Err(JsError::new(&format!("no way out is named in {refusal:?}")));
            }
        }
        match image_into_bytes_async::<u8, 3>(image(), &options).await? == [255; 4] {
            true => Ok(()),
            false => Err(JsError::new("a white image did not come back white")),
        }
    }
}
