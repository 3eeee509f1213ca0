use std::{fs, path::PathBuf};

use burn::{
    optim::{AdamConfig, SgdConfig},
    prelude::*,
};
use burn_shapeops::image_from_bytes;
use clap::{Parser, ValueEnum};
use image::{ImageEncoder, ImageFormat, RgbImage, codecs::jpeg::JpegEncoder};

use crate::{
    Args, Backend, data,
    model::{Espcn, REACH, SCALE},
    photo,
    tiles::Tiling,
    train::{self, Schedule},
    upscale_file,
};

const SHORT: Schedule = Schedule { epochs: 2, steps: 2, batch: 1, rate: 2e-3, stock: false };

/// An empty folder, which is removed again afterwards.
struct Scratch(PathBuf);

impl Scratch {
    fn new(name: &str) -> Self {
        let dir = std::env::temp_dir().join(format!("burn-shapeops-{}-{name}", std::process::id()));
        fs::create_dir_all(&dir).unwrap();
        Self(dir)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).unwrap();
    }
}

#[test]
fn every_device_and_stock_ops_follow_one_loss_curve() {
    let ((_, photos), dir) = (data::load(None, drop).unwrap(), Scratch::new("curves"));
    let curve = |backend: Backend, stock| {
        let schedule = Schedule { stock, ..SHORT };
        train::run(&photos, &[backend.device()], &schedule, AdamConfig::new().init(), &dir.0)
            .unwrap()
            .1
    };
    let want = curve(Backend::Flex, true);
    assert!(want.len() >= 4, "{want:?}");
    for &backend in Backend::value_variants() {
        let got = curve(backend, false);
        let close = got.len() == want.len()
            && got.iter().zip(&want).all(|(got, want)| (got / want - 1.0).abs() < 1e-3);
        assert!(close, "{backend:?} gave {got:?}, and stock ops {want:?}");
    }
}

/// After one step of plain gradient descent, each weight has moved by the rate times its gradient.
#[test]
fn two_devices_give_the_gradients_of_one() {
    let ((_, photos), dir) = (data::load(None, drop).unwrap(), Scratch::new("devices"));
    let weights = |model: Espcn| {
        let convs = [model.features, model.mapping, model.subpixels];
        convs
            .iter()
            .flat_map(|conv| conv.weight.val().into_data().try_into_vec::<f32>().unwrap())
            .collect::<Vec<_>>()
    };
    let gradients = |devices: usize| {
        let schedule =
            Schedule { epochs: 1, steps: devices, batch: 4 / devices, rate: 1.0, ..SHORT };
        let trained = train::run(
            &photos,
            &vec![Device::flex(); devices],
            &schedule,
            SgdConfig::new().init(),
            &dir.0,
        );
        let before = weights(Espcn::new(false, &Device::flex()));
        before
            .iter()
            .zip(weights(trained.unwrap().0))
            .map(|(before, after)| before - after)
            .collect::<Vec<_>>()
    };
    let (one, two) = (gradients(1), gradients(2));
    assert!(one.iter().any(|gradient| gradient.abs() > 1e-3));
    assert!(one.iter().zip(two).all(|(one, two)| (one - two).abs() < 1e-6));
}

#[test]
fn what_is_no_usable_photo_is_skipped_with_a_line() {
    let dir = Scratch::new("photos");
    let path = |name| dir.0.join(name);
    fs::write(path("._IMG.JPG"), b"\0\x05\x16\x07Mac OS X").unwrap();
    fs::create_dir(path("album.png")).unwrap();
    fs::write(path("clip.gif"), "GIF89a").unwrap();
    RgbImage::new(8, 64).save(path("icon.png")).unwrap();
    RgbImage::new(32, 32).save_with_format(path("misnamed.jpg"), ImageFormat::Png).unwrap();
    let error = data::load(Some(&dir.0), drop).unwrap_err().to_string();
    assert!(error.contains(&format!("{} has 1 photos", dir.0.display())), "{error}");

    RgbImage::new(32, 32).save_with_format(path("unnamed"), ImageFormat::Jpeg).unwrap();
    let mut lines = Vec::new();
    let (held_out, photos) = data::load(Some(&dir.0), |line| lines.push(line)).unwrap();
    assert!(held_out.name.ends_with("misnamed.jpg") && photos[0].name.ends_with("unnamed"));
    assert_eq!(lines.len(), 4, "{lines:?}");
    for (line, name) in lines.iter().zip(["._IMG.JPG", "album.png", "clip.gif", "icon.png"]) {
        assert!(line.contains(name) && !line.contains('\n'), "{line:?}");
    }
}

#[test]
fn a_photo_is_turned_as_its_exif_says() {
    // A TIFF header and one entry: orientation 6, a quarter turn clockwise.
    const EXIF: &[u8] = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    let dir = Scratch::new("exif");
    let white_on_the_left =
        RgbImage::from_fn(48, 32, |x, _| [if x < 24 { 255 } else { 0 }; 3].into());
    let path = dir.0.join("turned.jpg");
    let mut encoder = JpegEncoder::new(fs::File::create(&path).unwrap());
    encoder.set_exif_metadata(EXIF.into()).unwrap();
    white_on_the_left.write_with_encoder(encoder).unwrap();

    let photo = photo::open(&path).unwrap().into_luma8();
    assert_eq!(photo.dimensions(), (32, 48));
    assert!(photo[(16, 4)][0] > 250 && photo[(16, 44)][0] < 5);
}

fn noise(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| {
        [3, 5, 7].map(|k| (64 + (x * x * k + y * y * 11 + x * y) % 128) as u8).into()
    })
}

/// Small tiles, so that the photo has several sections, and a last one of a single pixel.
#[test]
fn tiles_leave_no_seam() {
    let device = Device::flex();
    let model = Espcn::new(false, &device);
    for (width, height) in [(81, 13), (10, 50)] {
        let photo = noise(width, height);
        let (tiling, mut done) = (Tiling::new(&photo, 24), 0);
        let tiled = tiling.upscale(&model, &photo, &device, || done += 1);
        assert_eq!(done, tiling.tiles());

        let shape = [1, height as usize, width as usize, 3];
        let whole = data::to_image(model.forward(image_from_bytes(
            &photo,
            shape,
            &data::options(),
            &device,
        )));
        assert_eq!(tiled.dimensions(), whole.dimensions());
        // At the photo's rim, tiles see a mirror image of the pixels, and the model of its features.
        let rim = (REACH * SCALE) as u32;
        let inside = |at: u32, len: u32| (rim..len - rim).contains(&at);
        for (x, y, want) in whole.enumerate_pixels() {
            let off = (0..3).any(|channel| tiled[(x, y)][channel].abs_diff(want[channel]) > 1);
            assert!(!(off && inside(x, whole.width()) && inside(y, whole.height())), "at {x}, {y}");
        }
    }
}

#[test]
fn a_saved_model_upscales_a_file() {
    let (dir, device) = (Scratch::new("upscale"), Device::flex());
    let path = |name: &str| dir.0.join(name).display().to_string();
    let run = |output: &str| {
        let options = [
            "",
            "--upscale",
            &path("in.png"),
            "--model",
            &path("model.bpk"),
            "--output",
            &path(output),
        ];
        let args = Args::parse_from(options);
        upscale_file(args.upscale.as_ref().unwrap(), &args).map_err(|error| error.to_string())
    };
    assert!(run("out.png").unwrap_err().contains("run without --upscale"));

    // With a last layer of zeros, the model repeats each pixel. A fresh one does not.
    let mut model = Espcn::new(false, &device);
    model.subpixels.weight = model.subpixels.weight.map(|weight| weight.zeros_like());
    model.save_file(path("model.bpk")).unwrap();
    assert!(run("out.png").unwrap_err().contains("in.png"));
    for photo in [noise(1, 1), noise(7, 3)] {
        photo.save(path("in.png")).unwrap();
        assert!(run("out.txt").unwrap_err().contains("must end in .png or .jpg"));
        run("new/out.png").unwrap();
        let want =
            RgbImage::from_fn(2 * photo.width(), 2 * photo.height(), |x, y| photo[(x / 2, y / 2)]);
        assert_eq!(image::open(path("new/out.png")).unwrap().into_rgb8(), want);
    }
}
