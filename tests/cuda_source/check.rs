//! Makes the shaders that the reference cases and the benchmark's workloads launch, as CUDA, HIP
//! and Metal source, and compiles the first with NVRTC.

mod calls;
#[allow(dead_code, reason = "the cases are not run here, only read")]
#[path = "../support/cases.rs"]
mod cases;
#[path = "../support/mod.rs"]
mod support;

use std::{env, fs, path::Path, process::ExitCode};

use cubecl_cuda::{Language, Shader};
use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};
use rayon::prelude::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn main() -> ExitCode {
    let include = env::args().nth(1).expect("the folder of CUDA's headers");
    calls::make_all(&support::device("cuda"));
    let mut shaders = cubecl_cuda::take_shaders();
    shaders.retain(|shader| shader.name().starts_with("burn_shapeops::"));

    let mut failures = Vec::new();
    for kernel in kernels(&Path::new(ROOT).join("src/kernels/cube")) {
        let module = format!("::{kernel}::");
        let variants = shaders.iter().filter(|shader| shader.name().contains(&module)).count();
        println!("{kernel}: {variants} variants");
        failures.extend((variants == 0).then(|| format!("nothing launched {kernel}")));
    }
    failures.par_extend(shaders.par_iter().filter_map(|shader| {
        check(shader, &include).err().map(|error| format!("{}: {error}", shader.name()))
    }));
    failures.iter().for_each(|failure| println!("FAILED: {failure}"));
    println!("cuda-source: {} shaders, {} failures", shaders.len(), failures.len());
    ExitCode::from(u8::from(!failures.is_empty()))
}

/// The functions under `folder` that can be launched.
fn kernels(folder: &Path) -> Vec<String> {
    let in_entry = |entry: std::io::Result<fs::DirEntry>| {
        let path = entry.unwrap().path();
        if path.is_dir() {
            return kernels(&path);
        }
        let name = |item: &str| item.split("fn ").nth(1)?.split(['<', '(']).next().map(Into::into);
        let text = fs::read_to_string(path).unwrap();
        text.split("#[cube(launch").skip(1).map(|item| name(item).expect("a function")).collect()
    };
    fs::read_dir(folder).unwrap().flat_map(in_entry).collect()
}

fn check(shader: &Shader, include: &str) -> Result<(), String> {
    let cuda = shader.source(Language::Cuda)?;
    shader.source(Language::Hip)?;
    // Metal has no such type, so its devices never ask for these.
    if !cuda.contains("double") {
        shader.source(Language::Metal)?;
    }
    let options = CompileOptions {
        arch: Some("sm_90a"),
        include_paths: vec![include.into(), format!("{include}/cccl")],
        ..Default::default()
    };
    compile_ptx_with_opts(&cuda, options).map(drop).map_err(|error| format!("{error}\n{cuda}"))
}
