use burn::{
    module::Module,
    tensor::{Tensor, kind::Basic},
};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{
    Block, BlockOrder, DepthSpaceExt,
    error::{Call, OrPanic},
    ops::stored::OneOrList,
};

/// Reads a block. As in the methods, one number stands for two spatial axes.
fn block<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<usize>, D::Error> {
    Ok(match OneOrList::deserialize(deserializer)? {
        OneOrList::One(size) => vec![size; 2],
        OneOrList::List(sizes) => sizes,
    })
}

/// The configuration of a [`DepthToSpace`].
///
/// ```
/// use burn_shapeops::{BlockOrder, nn::DepthToSpaceConfig};
///
/// assert_eq!(DepthToSpaceConfig::new(vec![2, 2], BlockOrder::CRD).block, [2, 2]);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
// The name that Burn's derive gives it, which some formats store.
#[serde(deny_unknown_fields, rename = "DepthToSpaceConfigSerde")]
#[non_exhaustive]
pub struct DepthToSpaceConfig {
    /// The block's size on each of one to three spatial axes.
    #[serde(deserialize_with = "block")]
    pub block: Vec<usize>,
    /// There is no default, since the frameworks disagree.
    pub order: BlockOrder,
}

super::config!(DepthToSpaceConfig);

impl DepthToSpaceConfig {
    /// A configuration with this block and order.
    pub fn new(block: Vec<usize>, order: BlockOrder) -> Self {
        Self { block, order }
    }

    /// Makes the module.
    ///
    /// # Panics
    ///
    /// Unless the block has one to three sizes above 0, and two or more for `swap_hw`.
    #[track_caller]
    pub fn init(&self) -> DepthToSpace {
        Block::from(&self.block).area(Call::new("DepthToSpace", &[]), self.order).or_panic();
        DepthToSpace { block: self.block.clone(), order: self.order }
    }
}

/// Applies [`DepthSpaceExt::depth_to_space`].
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{BlockOrder, nn::DepthToSpaceConfig};
///
/// let module = DepthToSpaceConfig::new(vec![2, 2], BlockOrder::CRD).init();
/// let x = Tensor::<4>::zeros([1, 12, 4, 4], &Device::default());
/// assert_eq!(module.forward(x).dims(), [1, 3, 8, 8]);
/// ```
#[derive(Module, Debug)]
#[module(custom_display)]
pub struct DepthToSpace {
    #[module(skip)]
    block: Vec<usize>,
    #[module(skip)]
    order: BlockOrder,
}

impl DepthToSpace {
    /// Rearranges a tensor of any rank and kind. Panics as [`DepthSpaceExt`] does.
    #[track_caller]
    pub fn forward<const D: usize, K: Basic>(&self, input: Tensor<D, K>) -> Tensor<D, K> {
        input.depth_to_space(&self.block, self.order)
    }
}

super::display!(DepthToSpace { block: "{:?}", order: "{}" });

/// The configuration of a [`SpaceToDepth`].
///
/// ```
/// use burn_shapeops::{BlockOrder, nn::SpaceToDepthConfig};
///
/// assert_eq!(SpaceToDepthConfig::new(vec![2, 2], BlockOrder::CRD).block, [2, 2]);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
// The name that Burn's derive gives it, which some formats store.
#[serde(deny_unknown_fields, rename = "SpaceToDepthConfigSerde")]
#[non_exhaustive]
pub struct SpaceToDepthConfig {
    /// The block's size on each of one to three spatial axes.
    #[serde(deserialize_with = "block")]
    pub block: Vec<usize>,
    /// There is no default, since the frameworks disagree.
    pub order: BlockOrder,
}

super::config!(SpaceToDepthConfig);

impl SpaceToDepthConfig {
    /// A configuration with this block and order.
    pub fn new(block: Vec<usize>, order: BlockOrder) -> Self {
        Self { block, order }
    }

    /// Makes the module.
    ///
    /// # Panics
    ///
    /// Unless the block has one to three sizes above 0, and two or more for `swap_hw`.
    #[track_caller]
    pub fn init(&self) -> SpaceToDepth {
        Block::from(&self.block).area(Call::new("SpaceToDepth", &[]), self.order).or_panic();
        SpaceToDepth { block: self.block.clone(), order: self.order }
    }
}

/// Applies [`DepthSpaceExt::space_to_depth`].
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{BlockOrder, nn::SpaceToDepthConfig};
///
/// let module = SpaceToDepthConfig::new(vec![2, 2], BlockOrder::CRD).init();
/// let x = Tensor::<4>::zeros([1, 12, 4, 4], &Device::default());
/// assert_eq!(module.forward(x).dims(), [1, 48, 2, 2]);
/// ```
#[derive(Module, Debug)]
#[module(custom_display)]
pub struct SpaceToDepth {
    #[module(skip)]
    block: Vec<usize>,
    #[module(skip)]
    order: BlockOrder,
}

impl SpaceToDepth {
    /// Rearranges a tensor of any rank and kind. Panics as [`DepthSpaceExt`] does.
    #[track_caller]
    pub fn forward<const D: usize, K: Basic>(&self, input: Tensor<D, K>) -> Tensor<D, K> {
        input.space_to_depth(&self.block, self.order)
    }
}

super::display!(SpaceToDepth { block: "{:?}", order: "{}" });
