//! The forms that arguments can take.

use burn::{
    prelude::*,
    tensor::{kind::Basic, ops::PadMode},
};
use burn_shapeops::prelude::*;

matrix!(
    pad_with_takes_what_pad_takes,
    pad_conveniences,
    generic_over_the_kind,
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
