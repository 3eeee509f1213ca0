//! Each call that must be refused, and what its error must say.

use std::fmt::Debug;

use burn::{prelude::*, tensor::DType};
use burn_shapeops::{
    Error, ErrorKind, Packing, Reduce, Sequences, prelude::*, try_pack, try_rearrange_list,
};

use crate::support::{self, catch};

matrix!(splits, lists, packings, sequences, the_plain_forms_panic_with_the_same_text);

#[track_caller]
fn refused<T: Debug>(result: Result<T, Error>, op: &str, text: &str) -> ErrorKind {
    let error = result.expect_err(text);
    assert!(error.op() == op && error.to_string().contains(text), "{error}");
    error.kind()
}

fn splits(device: &Device) {
    let x = || Tensor::<2>::ones([2, 6], device);
    let split = |dim: isize, sizes: &[i128], text| {
        refused(x().try_split_sizes(dim, sizes), "split_sizes", text)
    };
    split(1, &[2, 3], "the sizes sum to 5, and dim 1 has length 6");
    split(1, &[7, -1], "size -1 at index 1 is negative");
    split(1, &[], "the list of sizes is empty");
    split(2, &[6], "dim 2 is out of range");
    split(1, &[1 << 64, 6], "sum to 18446744073709551622");
    split(1, &[i128::MAX, i128::MAX, 8], "the sizes sum to");

    let op = "rearrange_split";
    let (pattern, sizes) = ("b (k d) -> k b d", &[("k", 3)]);
    let text = "there are 3 results, for an array or a tuple of 2";
    refused(x().try_rearrange_split::<[Tensor<2>; 2]>(pattern, sizes), op, text);
    let text = "result 0 has shape [2, 2], not rank 3";
    refused(x().try_rearrange_split::<Vec<Tensor<3>>>(pattern, sizes), op, text);
    refused(x().try_rearrange_split::<Vec<Tensor<2>>>(pattern, &[("k", 4)]), op, "a multiple of 4");
    let empty = Tensor::<2>::zeros([2, 0], device);
    let vast = empty.try_rearrange_split::<Vec<Tensor<2>>>(pattern, &[("k", 1 << 50)]);
    assert_eq!(refused(vast, op, "cannot be allocated"), ErrorKind::TooLarge);
}

fn lists(device: &Device) {
    let (op, x) = ("rearrange_list", |len| Tensor::<1>::ones([len], device));
    let list = |items: Vec<Tensor<1>>, pattern, text| {
        refused(try_rearrange_list::<2, _>(items, pattern, &[]), op, text)
    };
    list(vec![], "k n -> n k", "the list of items is empty");
    list(vec![x(2), x(2), x(3)], "k n -> n k", "item 2 has shape [3], and item 0 [2]");
    list(vec![x(2)], "k n -> (n k)", "the result [2] does not have rank 2");
    list(vec![x(2)], "n -> n", "the left side is for rank 1");
    list(vec![x(2)], "n -> n", "the pattern's first axis is the list");
    let grid = try_rearrange_list::<2, _>(vec![x(2); 4], "(i j) n -> i n j", &[("i", 2)]);
    refused(grid, op, "does not have rank 2");
    if let Some(dtype) = support::dtype("f64", device).or(support::dtype("f16", device)) {
        list(vec![x(2), x(2).cast(dtype)], "k n -> n k", "item 1 has dtype");
    }
    for other in
        support::DEVICES.iter().map(|name| support::device(name)).filter(|other| other != device)
    {
        list(vec![x(2), Tensor::ones([2], &other)], "k n -> n k", "item 1 is on");
    }
}

fn packings(device: &Device) {
    let items = || (Tensor::<2>::ones([2, 3], device), Tensor::<3>::ones([2, 5, 4], device));
    let pack = |pattern, text| refused(try_pack::<3, _>(items(), pattern), "pack", text);
    pack("b * d", "`d` has length 4 in item 1, whose shape is [2, 5, 4], and 3 in item 0");
    pack("a b * d", "names 3 axes, and item 0 has shape [2, 3]");
    pack("b *", "the result [2, 23] does not have rank 3");
    pack("b d", "needs a `*`");
    pack("* b *", "`*` appears twice");
    pack("b * b", "`b` appears twice");
    pack("b * 2", "`2` is not a name");
    pack("b * (d)", "has the character '('");
    refused(try_pack::<1, _>(Vec::<Tensor<1>>::new(), "*"), "pack", "the list of items is empty");

    let unpack = |pattern, shapes: &[&[i64]], text| {
        let x = Tensor::<2>::ones([2, 6], device);
        refused(x.try_unpack::<Vec<Tensor<2>>>(&Packing::new(pattern, shapes)), "unpack", text)
    };
    unpack("b *", &[&[2], &[3]], "the shapes sum to 5, and the `*` axis has length 6");
    unpack("b *", &[&[-1], &[-1]], "shape 1, [-1], has a second -1");
    unpack("b *", &[&[8], &[-2]], "shape 1, [-2], has a negative length");
    unpack("b *", &[&[1], &[2, -1]], "no length for the -1 in shape 1");
    unpack("b *", &[&[7], &[-1]], "no length for the -1 in shape 1");
    unpack(
        "b *",
        &[&[6], &[0, 1 << 40, 1 << 40]],
        "shape 1, [0, 1099511627776, 1099511627776], overflows",
    );
    unpack("b *", &[&[2], &[2, 2]], "result 1 has shape [2, 2, 2], not rank 2");
    unpack("b *", &[], "the list of shapes is empty");
    unpack("b * d", &[&[6]], "is for a tensor of rank 3");
}

fn sequences(device: &Device) {
    let (packed, batch) = (Tensor::<2>::ones([5, 2], device), Tensor::<3>::ones([2, 3, 2], device));
    let tensor = |lengths: [i32; 2]| Sequences::from(Tensor::<1, Int>::from_ints(lengths, device));
    let (new, fixed) = (StackOptions::new(), StackOptions::new().with_dims([0]).with_size([3]));
    let pad = |lengths: Sequences, options, text| {
        refused(packed.clone().try_pad_packed::<3>(lengths, options), "pad_packed", text)
    };
    pad([2, 2].into(), &new, "the lengths sum to 4, and axis 0 has length 5");
    pad(Sequences::from([2, 3]).with_total(4), &new, "the total is given as 4, and axis 0");
    pad([0; 0].into(), &new, "the lengths sum to 0");
    pad(tensor([2, 2]), &new, "the lengths sum to 4");
    pad(tensor([-1, 6]), &new, "length -1 at index 0 is negative");
    pad([1, 4].into(), &fixed, "item 1 has shape [4, 2], which exceeds size [3] along its axis 0");
    let vast = fixed.clone().with_size([1u64 << 61]);
    assert_eq!(pad(tensor([2, 3]), &vast, "overflows"), ErrorKind::TooLarge);
    let large = fixed.clone().with_size([1u64 << 40]);
    assert_eq!(pad(tensor([2, 3]), &large, "bytes"), ErrorKind::TooLarge);
    refused(packed.clone().try_pad_packed::<2>([2, 3], &new), "pad_packed", "does not have rank 2");

    let pack = |lengths: Sequences, text| {
        refused(batch.clone().try_pack_padded::<2>(lengths), "pack_padded", text)
    };
    pack([1, 4].into(), "length 4 at index 1 exceeds axis 1, which has length 3");
    pack(tensor([1, 4]), "length 4 at index 1 exceeds axis 1");
    pack([1, -1].into(), "length -1 at index 1 is negative");
    pack([1, 1, 1].into(), "got 3 lengths for 2 items");
    pack(Sequences::from([1, 1]).with_total(3), "sum to 2, and the total is given as 3");
    pack(tensor([1, 1]).with_total(-2), "the total -2 is negative");
    let (_, longer) = packed.clone().pad_packed::<3>([1, 4], &new);
    pack(longer.into(), "the lengths are those of a batch that begins [2, 4]");
    let flat = Tensor::<1>::ones([2], device).try_pack_padded::<1>([1, 1]);
    refused(flat, "pack_padded", "needs an axis of items");

    let op = "segment_reduce";
    refused(packed.clone().try_segment_reduce([2, 2], Reduce::Sum), op, "the lengths sum to 4");
    refused(packed.clone().try_segment_reduce([-2, 7], Reduce::Sum), op, "length -2 at index 0");
    let ints = Tensor::<1, Int>::ones([2], (device, DType::I32));
    refused(ints.clone().try_segment_reduce([2], Reduce::Mean), op, "Mean needs floats");
    refused(ints.bool().try_segment_reduce([2], Reduce::Sum), op, "Sum needs numbers");
    for other in
        support::DEVICES.iter().map(|name| support::device(name)).filter(|other| other != device)
    {
        let lengths = Tensor::<1, Int>::from_ints([2, 3], &other);
        refused(packed.clone().try_segment_reduce(lengths, Reduce::Sum), op, "lengths is on");
    }
}

fn the_plain_forms_panic_with_the_same_text(device: &Device) {
    let x = Tensor::<1>::ones([3], device);
    let error = x.clone().try_split_sizes(0, &[1]).unwrap_err();
    assert_eq!(catch(|| x.clone().split_sizes(0, &[1])).unwrap_err(), error.to_string());
    let error = x.clone().try_segment_reduce([1], Reduce::Max).unwrap_err();
    assert_eq!(catch(|| x.segment_reduce([1], Reduce::Max)).unwrap_err(), error.to_string());
}
