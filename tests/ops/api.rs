//! The forms that arguments can take.

use burn::{
    prelude::*,
    tensor::{kind::Basic, ops::PadMode, read_sync},
};
use burn_shapeops::{image_into_bytes_async, prelude::*};

matrix!(
    pad_with_takes_what_pad_takes,
    pad_conveniences,
    generic_over_the_kind,
    async_forms,
    panics_point_at_the_caller
);

fn pad_with_takes_what_pad_takes(device: &Device) {
    let x = || Tensor::<2>::from_floats([[1., 2., 3.], [4., 5., 6.]], device);
    let pairs = [(1usize, 0usize), (2, 1)];
    for mode in [PadMode::Constant(1.5), PadMode::Reflect, PadMode::Edge] {
        let want = x().pad(pairs, mode).into_data();
        assert_eq!(x().pad_with(pairs, mode).into_data(), want);
        assert_eq!(x().pad_with(&pairs[..], mode).into_data(), want);
        assert_eq!(x().pad_with(pairs.to_vec(), mode).into_data(), want);
        assert_eq!(x().pad_with((2, 1, 1, 0), mode).into_data(), want);
        assert_eq!(x().pad_with(Pads::torch(&[2, 1, 1, 0]), mode).into_data(), want);
        assert_eq!(x().pad_with(Pads::onnx(&[1, 2, 0, 1], None), mode).into_data(), want);
        assert_eq!(x().pad_with(Pads::onnx(&[2, 1, 1, 0], Some(&[-1, 0])), mode).into_data(), want);
    }
    assert_eq!(x().pad_with(pairs, 7.0).into_data(), x().pad(pairs, 7.0).into_data());
}

fn pad_conveniences(device: &Device) {
    let x = || Tensor::<2>::from_floats([[1., 2., 3.]], device);
    let n: usize = 1;
    assert_eq!(
        x().pad_with([(n, -1)], Border::Wrap).into_data(),
        TensorData::from([[2f32, 1., 2.]])
    );
    assert_eq!(x().pad_to(-1, 2, Border::Edge).into_data(), TensorData::from([[1f32, 2.]]));
    assert_eq!(
        x().pad_to(0, 2, Border::constant(0)).into_data(),
        TensorData::from([[1f32, 2., 3.], [0.; 3]])
    );
    assert_eq!(
        x().pad_to_multiple([1, 5], Border::Reflect).into_data(),
        TensorData::from([[1f32, 2., 3., 2., 1.]])
    );
    assert_eq!(x().pad_to_multiple([3], Border::Reflect).dims(), [1, 3]);
    assert_eq!(x().pad_with(Pads::all((0, 1)), Border::Edge).dims(), [2, 4]);
}

fn generic_over_the_kind(device: &Device) {
    fn grow<K: Basic>(x: Tensor<3, K>) -> Tensor<1, K> {
        x.repeat_interleave(0, 4)
            .pixel_shuffle(2)
            .pad_dim(-1, (0, 1), Border::constant(0))
            .repeat_interleave_flat(1)
    }
    let want = [1, 1, 0, 1, 1, 0];
    let x = Tensor::<3, Int>::ones([1, 1, 1], device);
    assert!(grow(x.clone().float()).into_data().iter::<i32>().eq(want));
    assert!(grow(x.clone().bool()).into_data().iter::<i32>().eq(want));
    assert!(grow(x).into_data().iter::<i32>().eq(want));
}

/// They can go to another thread, keep the graph, and return their errors.
fn async_forms(device: &Device) {
    fn run<T>(future: impl Future<Output = T> + Send) -> T {
        read_sync(future)
    }
    let device = &device.clone().autodiff();
    let x = Tensor::<2>::from_floats([[0.2, 0.4], [0.6, 1.0]], device).require_grad();
    let grad = |y: Tensor<2>| x.grad(&y.sum().backward()).unwrap().into_data();

    let repeat = |counts| run(x.clone().repeat_interleave_tensor_async(-1, counts));
    let y = repeat(Tensor::from_ints([0, 3], device)).unwrap();
    assert_eq!(y.to_data(), TensorData::from([[0.4f32; 3], [1.0; 3]]));
    assert_eq!(grad(y), TensorData::from([[0f32, 3.]; 2]));
    let error = repeat(Tensor::from_ints([1, -2], device)).unwrap_err();
    assert!(error.to_string().contains("-2"), "{error}");

    let rows = |counts| run(x.clone().repeat_interleave_rows_with_lengths_async(1, counts));
    let (y, lengths) = rows(Tensor::from_ints([[1, 0], [2, 1]], device)).unwrap();
    assert_eq!(y.to_data(), TensorData::from([[0.2f32, 0., 0.], [0.6, 0.6, 1.]]));
    assert!(lengths.along(1).into_data().iter::<i64>().eq([1, 3]));
    assert!(lengths.along(1).is_autodiff());
    let plain = x.clone().repeat_interleave_rows_async(1, Tensor::from_ints([[1], [2]], device));
    assert_eq!(run(plain).unwrap().dims(), [2, 4]);
    assert_eq!(grad(y), TensorData::from([[1f32, 0.], [2., 1.]]));
    let error = rows(Tensor::from_ints([[1, 0], [-4, 1]], device)).unwrap_err();
    assert!(error.to_string().contains("count -4 at index 0 of item 1"), "{error}");

    let options = ImageOptions::new();
    let bytes = run(image_into_bytes_async::<u8, 3>(x.clone().unsqueeze(), &options));
    assert_eq!(bytes.unwrap(), [51, 102, 153, 255]);
    assert!(run(image_into_bytes_async::<u8, 2>(x, &options)).is_err());
}

/// Runs itself again, to read where its panic is reported.
fn panics_point_at_the_caller(device: &Device) {
    if std::env::var_os("SHAPEOPS_PANIC").is_some() {
        Tensor::<1>::ones([1], device).pad_to(0, 1u64 << 50, 0);
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output =
        child.args([&name, "--exact", "--nocapture"]).env("SHAPEOPS_PANIC", "1").output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains(&format!("panicked at {}:", file!())),
        "{output:?}"
    );
}
