//! Recognising a model again after its files were copied or moved.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};

use anyhow::Result;

use super::Checkpoint;

/// Reading gigabytes would delay every start, and other weights differ nearly everywhere.
const SAMPLES_PER_SHARD: u64 = 1024;
const SAMPLE_BYTES: u64 = 4096;

impl Checkpoint {
    /// Of the adapter, the side files and evenly spaced samples of the weights.
    pub fn digest(&self) -> Result<String> {
        let mut hasher = blake3::Hasher::new();
        self.adapter.iter().for_each(|adapter| adapter.hash_into(&mut hasher));
        for file in self.folder.side_files()? {
            hasher.update(&fs::read(file)?);
        }
        for shard in &self.shards {
            let mut file = File::open(shard)?;
            let length = file.metadata()?.len();
            for start in (0..length).step_by((length / SAMPLES_PER_SHARD).max(SAMPLE_BYTES) as usize) {
                file.seek(SeekFrom::Start(start))?;
                io::copy(&mut (&file).take(SAMPLE_BYTES), &mut hasher)?;
            }
        }
        Ok(hasher.finalize().to_string())
    }
}
