use std::{fs, path::PathBuf};

use burn::{
    optim::{AdamConfig, SgdConfig},
    prelude::*,
};
use clap::ValueEnum;

use crate::{Backend, data, model::Espcn, train, train::Schedule};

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
    let ((_, photos), dir) = (data::load(None).unwrap(), Scratch::new("curves"));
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
    let ((_, photos), dir) = (data::load(None).unwrap(), Scratch::new("devices"));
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
fn a_bad_folder_or_file_is_named() {
    let dir = Scratch::new("photos");
    let error = || data::load(Some(&dir.0)).unwrap_err().to_string();
    assert!(error().contains(&format!("{} has 0 photos", dir.0.display())));
    image::RgbImage::new(8, 8).save(dir.0.join("tiny.png")).unwrap();
    assert!(error().contains("tiny.png must be at least 32 pixels"));
    fs::write(dir.0.join("broken.jpg"), "not a photo").unwrap();
    assert!(error().contains("broken.jpg"));
}
