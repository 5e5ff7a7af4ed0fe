//! The frozen tower's outputs, kept in bounded memory and, on request, in a bounded folder.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use candle_core::{Device, Tensor};

const MEMORY_BYTES: usize = 256 << 20;
const DISK_BYTES: u64 = 8 << 30;
const EXTENSION: &str = "features";
const TENSOR: &str = "features";

#[derive(Default)]
struct Memory {
    features: HashMap<u128, Tensor>,
    oldest_first: VecDeque<u128>,
    bytes: usize,
}

pub(crate) struct FeatureCache {
    memory: Mutex<Memory>,
    /// The folder, and the bytes that may still be added to it.
    disk: Option<(PathBuf, Mutex<u64>)>,
    device: Device,
}

fn bytes_of(tensor: &Tensor) -> usize {
    tensor.elem_count() * tensor.dtype().size_in_bytes()
}

impl FeatureCache {
    pub fn new(folder: Option<&Path>, device: &Device) -> Result<Self> {
        let open = |folder: &Path| {
            let room =
                make_room(folder).with_context(|| format!("cannot use {} as a cache", folder.display()))?;
            anyhow::Ok((folder.to_owned(), Mutex::new(room)))
        };
        Ok(Self { memory: Mutex::default(), disk: folder.map(open).transpose()?, device: device.clone() })
    }

    pub fn get_or_encode(&self, key: u128, encode: impl FnOnce() -> Result<Tensor>) -> Result<Tensor> {
        if let Some(features) = self.memory.lock().expect("no holder panics").features.get(&key) {
            return Ok(features.clone());
        }
        let features = match &self.disk {
            Some((folder, room)) => {
                self.through_disk(&folder.join(format!("{key:032x}.{EXTENSION}")), room, encode)?
            }
            None => encode()?,
        };
        let memory = &mut *self.memory.lock().expect("no holder panics");
        if memory.features.insert(key, features.clone()).is_none() {
            memory.oldest_first.push_back(key);
            memory.bytes += bytes_of(&features);
        }
        while memory.bytes > MEMORY_BYTES
            && let Some(dropped) =
                memory.oldest_first.pop_front().and_then(|key| memory.features.remove(&key))
        {
            memory.bytes -= bytes_of(&dropped);
        }
        Ok(features)
    }

    /// How many images it can keep, if they are like those so far.
    pub fn capacity(&self) -> usize {
        let memory = self.memory.lock().expect("no holder panics");
        let room = if self.disk.is_some() { DISK_BYTES } else { MEMORY_BYTES as u64 };
        (room / (memory.bytes / memory.features.len().max(1)).max(1) as u64) as usize
    }

    fn through_disk(
        &self,
        file: &Path,
        room: &Mutex<u64>,
        encode: impl FnOnce() -> Result<Tensor>,
    ) -> Result<Tensor> {
        // A file that is missing or cut short does not load, and is simply made again.
        if let Some(features) =
            candle_core::safetensors::load(file, &self.device).ok().and_then(|mut all| all.remove(TENSOR))
        {
            return Ok(features);
        }
        let features = encode()?;
        let mut room = room.lock().expect("no holder panics");
        if let Some(left) = room.checked_sub(bytes_of(&features) as u64) {
            *room = left;
            features
                .save_safetensors(TENSOR, file)
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(features)
    }
}

/// Drops the oldest entries until a quarter of the budget is free, and returns the free bytes.
fn make_room(folder: &Path) -> Result<u64> {
    fs::create_dir_all(folder)?;
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == EXTENSION) {
            let metadata = fs::metadata(&path)?;
            entries.push((metadata.modified()?, metadata.len(), path));
        }
    }
    entries.sort();
    let mut used: u64 = entries.iter().map(|(_, bytes, _)| bytes).sum();
    for (_, bytes, path) in entries {
        if used <= DISK_BYTES / 4 * 3 {
            break;
        }
        fs::remove_file(path)?;
        used -= bytes;
    }
    Ok(DISK_BYTES - used)
}
