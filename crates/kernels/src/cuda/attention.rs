//! The kernels of `attention.cu`, and the lists of work that they follow.

use candle_core::{DType, Device, Result, Tensor, bail};

use super::launch::{Argument, Module, check_array, module};
use crate::attention::{Heads, PAGE, Visibility};
use crate::dispatch::is_fused;

const ATTENTION: Module = module!("attention");
/// Queries that a block works on together.
const TILE: usize = 64;
const THREADS: u32 = 128;
/// The head sizes that there are kernels for. A smaller head is padded to the next.
const FEATURES: [usize; 3] = [64, 80, 128];
/// A prompt's pages are seen by thousands of tiles, which blocks share in runs of this many.
const TILES_PER_JOB: usize = 48;

/// Whether there are kernels for these heads, with operands such as `operand`.
pub fn supports(heads: Heads, operand: &Tensor) -> bool {
    let fits = heads.dim.is_multiple_of(8) && heads.dim <= FEATURES[FEATURES.len() - 1];
    fits && operand.dtype() == DType::BF16 && is_fused(operand.device())
}

/// A [`Visibility`] on the device, in terms of queries `row · group + head`. All u32.
pub struct Plan {
    group: usize,
    tiles: usize,
    /// `[slots, 2]`
    seen_by: Tensor,
    /// Tile `t` sees `pages[starts[t]..starts[t + 1]]`.
    starts: Tensor,
    pages: Tensor,
    /// `[jobs, 3]`: a page, and the first and the end of a run of tiles that see it.
    jobs: Tensor,
}

impl Plan {
    fn new(visibility: &Visibility, group: usize, device: &Device) -> Result<Self> {
        let query = |row: u32| (row as usize).min(visibility.queries()) * group;
        let tiles = (visibility.queries() * group).div_ceil(TILE);
        let (mut by_tile, mut jobs) = (vec![Vec::new(); tiles], Vec::new());
        let mut seen_by = Vec::with_capacity(2 * visibility.slots());
        for (index, page) in visibility.pages.iter().enumerate() {
            seen_by.extend(
                (0..PAGE).flat_map(|slot| [page.first[slot], page.end[slot]].map(|row| query(row) as u32)),
            );
            let (first, end) =
                (query(page.seen_by_some.start) / TILE, query(page.seen_by_some.end).div_ceil(TILE));
            by_tile[first..end].iter_mut().for_each(|pages| pages.push(index as u32));
            for start in (first..end).step_by(TILES_PER_JOB) {
                jobs.extend([index, start, end.min(start + TILES_PER_JOB)].map(|value| value as u32));
            }
        }
        let ends = by_tile.iter().scan(0, |end, pages| {
            *end += pages.len() as u32;
            Some(*end)
        });
        Ok(Self {
            group,
            tiles,
            seen_by: Tensor::new(seen_by, device)?,
            starts: Tensor::from_iter(std::iter::once(0).chain(ends), device)?,
            pages: Tensor::new(by_tile.concat(), device)?,
            jobs: Tensor::new(jobs, device)?,
        })
    }

    /// Built once, as every layer uses the same.
    fn of<'a>(visibility: &'a Visibility, heads: Heads, device: &Device) -> Result<&'a Self> {
        let plan = match visibility.plan.get() {
            Some(plan) => plan,
            None => {
                let plan = Self::new(visibility, heads.group(), device)?;
                visibility.plan.get_or_init(|| plan)
            }
        };
        if plan.group != heads.group() {
            bail!("one visibility cannot serve groups of {} and of {} heads", plan.group, heads.group());
        }
        Ok(plan)
    }
}

/// What all three kernels read.
struct Inputs<'a> {
    heads: Heads,
    plan: &'a Plan,
    queries: Tensor,
    cache: &'a Tensor,
    /// The gradient of the output, and room for each query's statistics.
    backward: Option<(&'a Tensor, &'a Tensor)>,
}

impl<'a> Inputs<'a> {
    /// Stores the keys and values of `qkv` in `slots` of `cache`, or without any in the first ones.
    ///
    /// # Safety
    /// `qkv` has a row of `heads.width()` for each query of `visibility`, and `cache` a row for each
    /// of its slots, among which are the given ones.
    unsafe fn new(
        qkv: &Tensor,
        cache: &'a Tensor,
        slots: Option<&Tensor>,
        heads: Heads,
        visibility: &'a Visibility,
    ) -> Result<Self> {
        let (rows, width, device) = (visibility.queries(), heads.queries * heads.dim, qkv.device());
        check_array(qkv, rows * heads.width())?;
        // SAFETY: the kernel writes every query, and the caller vouches for the rest.
        let queries = unsafe {
            let queries = Tensor::empty((rows, width), DType::BF16, device)?;
            let arguments: [&dyn Argument; _] =
                [&queries, &qkv.contiguous()?, &heads.width(), &width, cache, &slots];
            ATTENTION.launch(device, "split_heads", ([rows, 1, 1], 256), &arguments)?;
            queries
        };
        Ok(Self { heads, plan: Plan::of(visibility, heads, device)?, queries, cache, backward: None })
    }

    /// # Safety
    /// `rest` are the kernel's own parameters, and `blocks` the tiles or jobs that they list.
    unsafe fn launch(&self, kernel: &str, [blocks, kinds]: [usize; 2], rest: &[&dyn Argument]) -> Result<()> {
        let Self { heads, plan, queries, cache, backward } = self;
        let features = FEATURES.iter().find(|&&size| size >= heads.dim).expect("`supports` was asked");
        let ((grad, statistics), rows) = (backward.unzip(), queries.dim(0)?);
        let shared: [&dyn Argument; _] = [
            queries,
            *cache,
            &grad,
            &statistics,
            &plan.seen_by,
            &rows,
            &plan.group,
            &heads.dim,
            &heads.scale(),
        ];
        let shape = ([blocks, heads.keys, kinds], THREADS);
        // SAFETY: by this caller's promise and that of `new`'s.
        unsafe {
            ATTENTION.launch(
                queries.device(),
                &format!("{kernel}_{features}"),
                shape,
                &[&shared, rest].concat(),
            )
        }
    }
}

/// # Safety
/// As for [`Inputs::new`], with a slot for each row.
pub unsafe fn attend(
    qkv: &Tensor,
    cache: &Tensor,
    slots: &[u32],
    heads: Heads,
    visibility: &Visibility,
) -> Result<Tensor> {
    let are_first = slots.iter().copied().eq(0..slots.len() as u32);
    let slots = (!are_first).then(|| Tensor::new(slots, qkv.device())).transpose()?;
    // SAFETY: by the caller's promise; the tiles cover every query, and so all of `out`.
    unsafe {
        let inputs = Inputs::new(qkv, cache, slots.as_ref(), heads, visibility)?;
        let (plan, out) = (inputs.plan, inputs.queries.empty_like()?);
        inputs.launch("attend", [plan.tiles, 1], &[&out, &plan.starts, &plan.pages])?;
        Ok(out)
    }
}

/// # Safety
/// `qkv` and `grad` have a row of their width for each query of `visibility`, and it a slot for each.
pub unsafe fn backward(qkv: &Tensor, heads: Heads, visibility: &Visibility, grad: &Tensor) -> Result<Tensor> {
    let (device, grad) = (qkv.device(), grad.contiguous()?);
    let cache = Tensor::zeros((visibility.slots(), 2 * heads.keys * heads.dim), DType::BF16, device)?;
    let out = Tensor::zeros(qkv.shape(), DType::F32, device)?;
    // SAFETY: by the caller's promise; the first kernel writes the statistics that the others read.
    unsafe {
        let inputs = Inputs::new(qkv, &cache, None, heads, visibility)?;
        let Plan { tiles, starts, pages, jobs, .. } = inputs.plan;
        let statistics = Tensor::empty((heads.keys, tiles * TILE, 2), DType::F32, device)?;
        let inputs = Inputs { backward: Some((&grad, &statistics)), ..inputs };
        inputs.launch("attend", [*tiles, 1], &[&None, starts, pages])?;
        inputs.launch("query_gradient", [*tiles, 1], &[&out, starts, pages])?;
        inputs.launch("cache_gradient", [jobs.elem_count() / 3, 2], &[&out, jobs])?;
    }
    Ok(out)
}
