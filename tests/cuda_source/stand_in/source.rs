//! The kernels that were launched, and their source.

use std::{
    collections::HashMap,
    sync::{LazyLock, Mutex},
};

use cubecl_cpp::{
    shared::{CompilationOptions, CppCompiler, CppSupportedFeatures},
    target::{Cuda, Hip, Metal},
};
use cubecl_server::{compiler::Compiler, id::KernelId, kernel::CubeKernel};

static LAUNCHED: LazyLock<Mutex<HashMap<KernelId, Shader>>> = LazyLock::new(Mutex::default);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Cuda,
    Hip,
    Metal,
}

/// A kernel with one choice of its types and compile-time arguments.
pub struct Shader(Box<dyn CubeKernel>);

pub(crate) fn keep(kernel: Box<dyn CubeKernel>) {
    LAUNCHED.lock().unwrap().entry(kernel.id()).or_insert(Shader(kernel));
}

/// Each shader that was launched since the last call, once.
pub fn take_shaders() -> Vec<Shader> {
    LAUNCHED.lock().unwrap().drain().map(|(_, shader)| shader).collect()
}

impl Shader {
    /// The path of the kernel's type.
    pub fn name(&self) -> &'static str {
        self.0.name()
    }

    pub fn source(&self, language: Language) -> Result<String, String> {
        let cuda = language == Language::Cuda;
        let supports_features = CppSupportedFeatures {
            grid_constants: cuda,
            fast_math: cuda,
            dp4a: cuda,
            ..Default::default()
        };
        let options = CompilationOptions { supports_features, ..Default::default() };
        let definition = self.0.define();
        let compiled = match language {
            Language::Cuda => CppCompiler::<Cuda>::default().compile(definition, &options),
            Language::Hip => CppCompiler::<Hip>::default().compile(definition, &options),
            Language::Metal => CppCompiler::<Metal>::default().compile(definition, &options),
        };
        compiled.map(|kernel| kernel.source).map_err(|error| error.to_string())
    }
}
