//! Grouped-query attention under a [`Visibility`], which covers a tree of prompts, a batch of
//! replies being decoded, and an image's patches alike.

mod blocks;
mod visibility;

use candle_core::{DType, Device, Result, Tensor};

pub use self::visibility::{PAGE, Visibility};
use crate::cpu;
use crate::dispatch::is_packed;

/// How a row of fused projections is laid out: its query heads, then its key and value heads.
#[derive(Clone, Copy, Debug)]
pub struct Heads {
    pub queries: usize,
    pub keys: usize,
    pub dim: usize,
}

impl Heads {
    pub fn width(self) -> usize {
        (self.queries + 2 * self.keys) * self.dim
    }

    /// Query heads per key head.
    pub(crate) fn group(self) -> usize {
        self.queries / self.keys
    }

    pub(crate) fn scale(self) -> f32 {
        (self.dim as f32).powf(-0.5)
    }
}

/// One layer's keys and values, by slot. It grows as slots are written.
pub struct KeyValues {
    heads: Heads,
    store: Store,
}

enum Store {
    /// `[slots, 2 · keys · dim]`
    Plain(Tensor),
    Packed(cpu::attention::Cache),
}

impl KeyValues {
    pub fn new(heads: Heads, dtype: DType, device: &Device) -> Result<Self> {
        let store = if is_packed(device, dtype) {
            Store::Packed(cpu::attention::Cache::new(heads))
        } else {
            Store::Plain(Tensor::zeros((PAGE, 2 * heads.keys * heads.dim), dtype, device)?)
        };
        Ok(Self { heads, store })
    }

    /// Stores the keys and values of `qkv: [rows, heads.width()]` (f32) in `slots`, and answers
    /// its queries: `[rows, queries · dim]` in the operand dtype.
    pub fn attend(&mut self, qkv: &Tensor, slots: &[u32], visibility: &Visibility) -> Result<Tensor> {
        let in_range = slots.iter().all(|&slot| (slot as usize) < visibility.slots());
        if qkv.dims() != [visibility.queries(), self.heads.width()] || slots.len() != qkv.dim(0)? || !in_range
        {
            candle_core::bail!(
                "attention got {:?} for {} slots and {:?}",
                qkv.shape(),
                slots.len(),
                self.heads
            );
        }
        match &mut self.store {
            Store::Packed(cache) => cache.attend(qkv, slots, visibility),
            Store::Plain(cache) => {
                let size = cache.dim(0)?;
                if size < visibility.slots() {
                    *cache = cache.pad_with_zeros(0, 0, visibility.slots().max(size + size / 2) - size)?;
                }
                #[cfg(feature = "cuda")]
                if crate::cuda::attention::supports(self.heads, cache) {
                    // SAFETY: the sizes and the slots were checked above, and the cache has grown to fit.
                    return unsafe {
                        crate::cuda::attention::attend(qkv, cache, slots, self.heads, visibility)
                    };
                }
                blocks::store(cache, qkv, slots)?;
                blocks::forward(qkv, cache, self.heads, visibility)
            }
        }
    }
}

/// The gradient of `qkv` (f32) where row `i` was stored in slot `i` of an empty cache, given
/// `grad: [rows, queries · dim]` in the operand dtype. The scores are computed again.
pub fn attention_backward(
    qkv: &Tensor,
    heads: Heads,
    visibility: &Visibility,
    grad: &Tensor,
) -> Result<Tensor> {
    let rows = visibility.queries();
    if qkv.dims() != [rows, heads.width()]
        || grad.dims() != [rows, heads.queries * heads.dim]
        || visibility.slots() < rows
    {
        candle_core::bail!("attention got {:?} and {:?} for {heads:?}", qkv.shape(), grad.shape());
    }
    if is_packed(qkv.device(), grad.dtype()) {
        return cpu::attention::backward(qkv, heads, visibility, grad);
    }
    #[cfg(feature = "cuda")]
    if crate::cuda::attention::supports(heads, grad) {
        // SAFETY: the sizes were checked above.
        return unsafe { crate::cuda::attention::backward(qkv, heads, visibility, grad) };
    }
    blocks::backward(qkv, heads, visibility, grad)
}
