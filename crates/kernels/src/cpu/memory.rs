//! Reading tensors as slices, and filling new ones from several threads.

use std::mem::MaybeUninit;
use std::ops::{Deref, Range};

use candle_core::{Device, Result, Storage, StorageRef, Tensor, WithDType};

/// The elements of a contiguous CPU tensor.
pub struct Host<'a, T> {
    elements: *const [T],
    _lock: StorageRef<'a>,
}

// SAFETY: other threads only read the elements, which the lock keeps alive and unchanged.
unsafe impl<T: Sync> Sync for Host<'_, T> {}

impl<'a, T: WithDType> Host<'a, T> {
    pub fn of(tensor: &'a Tensor) -> Result<Self> {
        let (lock, layout) = tensor.storage_and_layout();
        let (Storage::Cpu(storage), Some((start, end))) = (&*lock, layout.contiguous_offsets()) else {
            candle_core::bail!("a tuned op needs a contiguous CPU tensor, not {layout:?}");
        };
        Ok(Self { elements: &raw const storage.as_slice::<T>()?[start..end], _lock: lock })
    }
}

impl<T> Deref for Host<'_, T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the elements live in the storage's heap buffer, which `_lock` holds for reading.
        unsafe { &*self.elements }
    }
}

/// A `[rows, width]` result whose parts are written by different threads. It is not zeroed first:
/// that would be a serial pass over memory that leaves it in the wrong core's cache.
pub struct Output<T> {
    elements: Vec<T>,
    start: *mut T,
    rows: usize,
    width: usize,
}

// SAFETY: `part` makes its callers promise that threads write disjoint elements.
unsafe impl<T: Send> Sync for Output<T> {}

impl<T: WithDType> Output<T> {
    pub fn new(rows: usize, width: usize) -> Self {
        let mut elements = Vec::with_capacity(rows * width);
        Self { start: elements.as_mut_ptr(), elements, rows, width }
    }

    /// Some columns of one row, set to zero.
    ///
    /// # Safety
    /// No other live part may overlap this one.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn part(&self, row: usize, columns: Range<usize>) -> &mut [T] {
        assert!(row < self.rows && columns.start <= columns.end && columns.end <= self.width);
        // SAFETY: the part is inside the allocation, exclusive by the caller's promise, and filled
        // before it is handed out.
        unsafe {
            let start = self.start.add(row * self.width + columns.start);
            std::slice::from_raw_parts_mut(start.cast(), columns.len()).fill(MaybeUninit::new(T::zero()));
            std::slice::from_raw_parts_mut(start, columns.len())
        }
    }

    /// # Safety
    /// Every element must have been in some [`part`](Self::part).
    pub unsafe fn finish(mut self) -> Result<Tensor> {
        // SAFETY: the capacity was reserved in `new`, and the caller vouches for the contents.
        unsafe { self.elements.set_len(self.rows * self.width) };
        Tensor::from_vec(self.elements, (self.rows, self.width), &Device::Cpu)
    }
}
