//! The portable attention: batched products over blocks of queries and the keys that they see.

use candle_core::{DType, Device, Result, Tensor};

use super::visibility::overlap;
use super::{Heads, PAGE, Visibility};
use crate::{MASKED, cast, softmax};

/// Bounds the scores that exist at one time.
const BLOCK_ROWS: usize = 256;

pub(super) struct Block {
    start: usize,
    rows: usize,
    /// The slots that some row sees.
    slots: Tensor,
    /// `[rows, slots]`, to be added to the scores; `None` where every row sees every slot.
    mask: Option<Tensor>,
}

impl Block {
    fn new(visibility: &Visibility, start: usize, device: &Device) -> Result<Self> {
        let rows = start..visibility.queries().min(start + BLOCK_ROWS);
        let span = rows.start as u32..rows.end as u32;
        let slots: Vec<usize> = visibility
            .pages_for(&rows)
            .flat_map(|page| page * PAGE..(page + 1) * PAGE)
            .filter(|&slot| overlap(&visibility.seen_by(slot), &span))
            .collect();
        let bias = |row: u32, slot: usize| if visibility.seen_by(slot).contains(&row) { 0.0 } else { MASKED };
        let mask: Vec<f32> = span.flat_map(|row| slots.iter().map(move |&slot| bias(row, slot))).collect();
        let mask = mask.contains(&MASKED).then(|| Tensor::from_vec(mask, (rows.len(), slots.len()), device));
        let slots = Tensor::from_iter(slots.iter().map(|&slot| slot as u32), device)?;
        Ok(Self { start, rows: rows.len(), slots, mask: mask.transpose()? })
    }

    /// This block's part of `x: [all rows, queries · dim, ...]` as `[keys, group · rows, dim]`.
    fn by_key_head(&self, x: &Tensor, heads: Heads, dtype: DType) -> Result<Tensor> {
        let x = x.narrow(0, self.start, self.rows)?.narrow(1, 0, heads.queries * heads.dim)?;
        let x = cast(&x, dtype)?.reshape((self.rows, heads.queries, heads.dim))?;
        x.transpose(0, 1)?.reshape((heads.keys, (), heads.dim))
    }

    /// Undoes [`Self::by_key_head`].
    fn by_row(&self, x: &Tensor, heads: Heads) -> Result<Tensor> {
        x.reshape((heads.queries, self.rows, heads.dim))?.transpose(0, 1)?.flatten_from(1)
    }

    /// The keys and the values, each `[keys, slots, dim]`.
    fn gather(&self, cache: &Tensor, heads: Heads) -> Result<(Tensor, Tensor)> {
        let both = cache.index_select(&self.slots, 0)?.reshape(((), 2 * heads.keys, heads.dim))?;
        let both = both.transpose(0, 1)?.contiguous()?;
        Ok((both.narrow(0, 0, heads.keys)?, both.narrow(0, heads.keys, heads.keys)?))
    }

    /// `[keys, group · rows, slots]`, f32.
    fn probabilities(&self, queries: &Tensor, keys: &Tensor, heads: Heads) -> Result<Tensor> {
        let mut scores = queries.matmul(&keys.t()?)?.to_dtype(DType::F32)?;
        let shape = scores.shape().clone();
        if let Some(mask) = &self.mask {
            scores = scores.reshape((heads.queries, self.rows, ()))?.broadcast_add(mask)?;
        }
        softmax(&scores.flatten_to(1)?, heads.scale(), None)?.reshape(shape)
    }
}

/// Built once, as every layer uses the same.
fn blocks<'a>(visibility: &'a Visibility, device: &Device) -> Result<&'a [Block]> {
    if let Some(blocks) = visibility.blocks.get() {
        return Ok(blocks);
    }
    let starts = (0..visibility.queries()).step_by(BLOCK_ROWS);
    let blocks = starts.map(|start| Block::new(visibility, start, device)).collect::<Result<_>>()?;
    Ok(visibility.blocks.get_or_init(|| blocks))
}

fn keys_and_values(qkv: &Tensor, width: usize, dtype: DType) -> Result<Tensor> {
    cast(&qkv.narrow(1, qkv.dim(1)? - width, width)?, dtype)?.contiguous()
}

pub(super) fn store(cache: &Tensor, qkv: &Tensor, slots: &[u32]) -> Result<()> {
    let rows = keys_and_values(qkv, cache.dim(1)?, cache.dtype())?;
    let slots = Tensor::from_slice(slots, (slots.len(), 1), qkv.device())?;
    cache.scatter_set(&slots.broadcast_as(rows.shape())?.contiguous()?, &rows, 0)
}

pub(super) fn forward(qkv: &Tensor, cache: &Tensor, heads: Heads, visibility: &Visibility) -> Result<Tensor> {
    let attend = |block: &Block| {
        let (keys, values) = block.gather(cache, heads)?;
        let probabilities =
            block.probabilities(&block.by_key_head(qkv, heads, cache.dtype())?, &keys, heads)?;
        block.by_row(&probabilities.to_dtype(cache.dtype())?.matmul(&values)?, heads)
    };
    Tensor::cat(&blocks(visibility, qkv.device())?.iter().map(attend).collect::<Result<Vec<_>>>()?, 0)
}

pub(super) fn backward(qkv: &Tensor, heads: Heads, visibility: &Visibility, grad: &Tensor) -> Result<Tensor> {
    let dtype = grad.dtype();
    let cache = keys_and_values(qkv, 2 * heads.keys * heads.dim, dtype)?;
    let mut grad_queries = Vec::new();
    let mut grad_cache = Tensor::zeros(cache.shape(), DType::F32, qkv.device())?;
    for block in blocks(visibility, qkv.device())? {
        let (keys, values) = block.gather(&cache, heads)?;
        let (queries, grad) = (block.by_key_head(qkv, heads, dtype)?, block.by_key_head(grad, heads, dtype)?);
        let p = block.probabilities(&queries, &keys, heads)?;
        let grad_p = grad.matmul(&values.t()?)?.to_dtype(DType::F32)?;
        let centred = grad_p.broadcast_sub(&(&grad_p * &p)?.sum_keepdim(2)?)?;
        let grad_scores = ((centred * &p)? * f64::from(heads.scale()))?.to_dtype(dtype)?;

        grad_queries.push(block.by_row(&grad_scores.matmul(&keys)?, heads)?.to_dtype(DType::F32)?);
        let both = [grad_scores.t()?.matmul(&queries)?, p.to_dtype(dtype)?.t()?.matmul(&grad)?];
        let by_slot = Tensor::cat(&both, 0)?.transpose(0, 1)?.flatten_from(1)?.to_dtype(DType::F32)?;
        grad_cache = grad_cache.index_add(&block.slots, &by_slot.contiguous()?, 0)?;
    }
    Tensor::cat(&[Tensor::cat(&grad_queries, 0)?, grad_cache], 1)?.contiguous()
}
