//! The CPU kernels under a limit on memory. A refusal must be an error, never an abort.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use burn::{prelude::*, tensor::DType};
use burn_shapeops::{
    ErrorKind, ImageView, prelude::*, try_image_batch, try_image_from_bytes, try_image_into_bytes,
    try_pad_stack,
};

use crate::{paths::is_cpu, support::catch};

matrix!(
    results_are_refused,
    a_size_above_the_machines_memory_is_refused,
    scratch_is_small_or_refused,
    windows_need_their_result_alone,
    try_forms_return_the_refusal,
    images_are_resized_in_slabs,
    a_resize_needs_little_beside_its_result
);

thread_local!(static LEFT: Cell<Option<usize>> = const { Cell::new(None) });

/// A size that no machine has, and that a 64-bit allocator may grant all the same.
const ABSURD: u64 = 1 << 46;

/// Grants a thread that has a budget only what is left of it. Like jemalloc, it grants an absurd
/// size, with no memory behind it.
struct Limited;

#[global_allocator]
static ALLOCATOR: Limited = Limited;

// SAFETY: every call goes to the system's allocator unchanged, or fails as an allocator may. The
// one exception is a block of `ABSURD` bytes, which only the test that it is never used asks for.
unsafe impl GlobalAlloc for Limited {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() as u64 == ABSURD {
            return std::ptr::without_provenance_mut(layout.align());
        }
        match LEFT.get().map(|left| left.checked_sub(layout.size())) {
            Some(None) => return std::ptr::null_mut(),
            left => LEFT.set(left.flatten()),
        }
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        if layout.size() as u64 == ABSURD {
            return;
        }
        LEFT.set(LEFT.get().map(|left| left + layout.size()));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

const KIB: usize = 1 << 10;

/// Runs `work` on one thread, which may allocate `budget` bytes more than it holds.
pub fn within<T: Send>(budget: usize, work: impl FnOnce() -> T + Send) -> Result<T, String> {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        LEFT.set(Some(budget));
        let result = catch(work);
        LEFT.set(None);
        result
    })
}

#[track_caller]
fn assert_refused<T>(op: &str, result: Result<T, String>) {
    let message = result.err().expect("there was no room");
    assert!(message.starts_with(op) && message.contains("cannot be allocated"), "{message}");
}

fn results_are_refused(device: &Device) {
    if !is_cpu(device) {
        return;
    }
    let (one, none) = (Tensor::<1>::ones([1], device), Tensor::<1>::zeros([0], device));
    let counts = Tensor::<1, Int>::from_ints([1], device);
    let zeros = || none.clone().repeat_interleave_tensor(0, counts, Some(1024 * KIB));
    assert_refused("repeat_interleave", within(512 * KIB, zeros));
    assert_refused("pad", within(512 * KIB, || none.pad_to(0, 1024 * KIB, 0)));
    assert_refused("pad", within(512 * KIB, || one.pad_to(0, 1024 * KIB, Border::Mean(None))));
}

fn a_size_above_the_machines_memory_is_refused(device: &Device) {
    if is_cpu(device)
        && cfg!(target_os = "linux")
        && let Ok(len) = usize::try_from(ABSURD / 4)
    {
        let x = || Tensor::<1>::ones([1], device);
        assert_refused("pad", catch(|| x().pad_to(0, len, 0)));
        assert_refused("repeat_interleave", catch(|| x().repeat_interleave(0, len)));
    }
}

fn scratch_is_small_or_refused(device: &Device) {
    if !is_cpu(device) {
        return;
    }
    let len = 256 * KIB;
    let bytes = TensorData::new((0..len).map(|i| (i % 7) as u8).collect(), [len]);
    let x = Tensor::<1, Int>::from_data(bytes, (device, DType::U8));
    let median = || x.clone().pad_dim(0, (1, 0), Border::Median(None));
    let y = within(2 * len + 32 * KIB, median).unwrap();
    assert_eq!(y.slice(s![0..1]).into_scalar::<u8>(), 3);
    assert_refused("pad", within(len + 32 * KIB, median));

    // Every element ties. The seed, its copy and the result are a line each.
    let x = Tensor::<1>::ones([len], &device.clone().autodiff()).require_grad();
    for border in [Border::Maximum(None), Border::ReflectOdd] {
        let y = x.clone().pad_dim(0, (len / 64, 0), border);
        let grads = within(13 * len, || x.grad(&y.backward()).unwrap()).unwrap();
        assert_eq!(grads.sum().into_scalar::<f32>(), (len + len / 64) as f32);
    }
}

/// Neither the padded tensor nor a table of the taps is stored.
fn windows_need_their_result_alone(device: &Device) {
    if !is_cpu(device) {
        return;
    }
    let (x, bytes) = (Tensor::<4>::ones([1, 4, 256, 256], device), 1024 * KIB);
    let window = Windows::new([3, 3]).with_padding(1).with_border(Border::Reflect);
    let (plain, columns) = ("b c h w i j", "b (c i j) (h w)");
    let cut = || x.clone().windows_as::<3>(&window, &format!("{plain} -> {columns}"));
    assert_refused("windows_as", within(8 * bytes, cut));
    let y = within(9 * bytes + 128 * KIB, cut).unwrap();
    let add =
        || y.clone().overlap_add_from::<4>(&format!("{columns} -> {plain}"), &window, [256; 2]);
    assert_eq!(within(bytes + 128 * KIB, add).unwrap().max().into_scalar::<f32>(), 9.0);
}

fn a_resize_needs_little_beside_its_result(device: &Device) {
    if !is_cpu(device) {
        return;
    }
    // Between the passes of its two axes, the whole tensor would take 1 MiB.
    let x = Tensor::<2>::ones([1024, 512], device).flip([1]);
    let y = within(900 * KIB, || x.resize([512, 256], &Resize::linear().with_antialias(true)));
    assert_eq!(y.unwrap().dims(), [512, 256]);
    // This one's table has an entry for each input.
    let long = Tensor::<1>::ones([256 * KIB], device);
    assert_refused("resize", within(512 * KIB, || long.resize([1], &Resize::area())));
}

fn try_forms_return_the_refusal(device: &Device) {
    if !is_cpu(device) {
        return;
    }
    let kind = |error: Option<burn_shapeops::Error>| error.map(|error| error.kind());
    let (len, options) = (512 * KIB, ImageOptions::new());
    let (x, long) = (Tensor::<1>::ones([len], device), Tensor::<1, Int>::ones([len], device));
    let (two, pixels) = (Tensor::<1, Int>::from_ints([2], device), vec![0u8; len]);
    let calls: [&(dyn Fn() -> Option<burn_shapeops::Error> + Sync); 8] = [
        // The result, the table of run ends, and the counts that are read back.
        &|| x.clone().try_repeat_interleave_tensor(0, two.clone(), None).err(),
        &|| x.clone().try_repeat_interleave_tensor(0, two.clone(), Some(4)).err(),
        &|| x.clone().try_repeat_interleave_tensor(0, long.clone(), None).err(),
        &|| try_image_from_bytes(&pixels, [1, len, 1], &options, device).err(),
        &|| try_image_into_bytes::<u16, 3>(x.clone().reshape([1, 1, len]), &options).err(),
        &|| {
            try_image_batch(&[ImageView::new(&pixels[..1], [1, 1, 1])], [1, len], &options, device)
                .err()
        },
        &|| try_pad_stack::<1, 2, _>(vec![x.clone()], &StackOptions::new()).err(),
        &|| {
            let x = x.clone().reshape([1, 1, len]);
            x.try_repeat_interleave_rows(1, two.clone().unsqueeze(), None).err()
        },
    ];
    for call in calls {
        assert_eq!(within(256 * KIB, call).map(kind), Ok(Some(ErrorKind::TooLarge)));
    }
    let wrong_length =
        || x.clone().slice(s![..3]).try_repeat_interleave_tensor(0, long, None).err();
    assert_eq!(within(256 * KIB, wrong_length).map(kind), Ok(Some(ErrorKind::InvalidArgument)));
}

/// The resized image would take 4 MiB, and so would the one between the two axes.
fn images_are_resized_in_slabs(device: &Device) {
    if !is_cpu(device) {
        return;
    }
    let (pixels, size) = (vec![255u8; 8200 * 500], [8192, 512]);
    let views = [ImageView::new(&pixels, [8200, 500, 1]).with_resize(size)];
    let batch = || try_image_batch(&views, size, &ImageOptions::new(), device);
    let result = 4 * size[0] * size[1];
    let x = within(result + 1280 * KIB, batch).unwrap().unwrap();
    assert_eq!(x.slice(s![.., .., ..;511, ..;73]).min().into_scalar::<f32>(), 1.0);
    let refused = within(result + 128 * KIB, batch).unwrap().unwrap_err();
    assert!(refused.to_string().contains("working memory"), "{refused}");
}
