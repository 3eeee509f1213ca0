//! Compares results, and saves them for the peers to be compared with.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

use anyhow::{Context, Result, ensure};
use burn::tensor::{DType, TensorData};
use serde_json::json;

use crate::support::tensor::Any;

/// Reads results back to the host.
pub fn read(results: &[Any]) -> Vec<TensorData> {
    let read = |x: &Any| match x.dtype() {
        DType::Bool(_) => x.data().convert_dtype(DType::U8),
        _ => x.data(),
    };
    results.iter().map(read).collect()
}

/// `tolerance` is the relative error that f32 may have. Half floats may have more.
pub fn agree(ours: &[TensorData], stock: &[TensorData], tolerance: f64) -> Result<()> {
    for (ours, stock) in ours.iter().zip(stock) {
        let (our_shape, shape) = (ours.shape(), stock.shape());
        ensure!(our_shape == shape, "ours has shape {our_shape}, and stock {shape}");
        if ours.as_bytes() == stock.as_bytes() {
            continue;
        }
        let tolerance = if ours.dtype().size() == 2 { tolerance.max(2e-2) } else { tolerance };
        for (i, (ours, stock)) in ours.iter::<f64>().zip(stock.iter::<f64>()).enumerate() {
            ensure!(
                (ours - stock).abs() <= tolerance * stock.abs().max(1.0),
                "at {i}, ours is {ours} and stock {stock}"
            );
        }
    }
    Ok(())
}

/// Writes each tensor as a line of JSON with its shape and dtype, and then its row-major bytes.
pub fn dump(results: &[TensorData], path: &Path) -> Result<()> {
    let write = || -> Result<()> {
        path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = File::create(path)?;
        for data in results {
            writeln!(file, "{}", json!({"shape": data.shape()[..], "dtype": data.dtype().name()}))?;
            file.write_all(data.as_bytes())?;
        }
        Ok(())
    };
    write().with_context(|| path.display().to_string())
}
