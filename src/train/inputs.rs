//! Keeping a run from removing what it reads, or what no run wrote.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow, ensure};

use crate::data::{Dataset, ImageSource, TextView};
use crate::local::WEIGHT_FOLDERS;

pub fn holds_weights(entry: &Path) -> bool {
    WEIGHT_FOLDERS.iter().any(|name| entry.ends_with(name))
}

/// Every file that the records of `data` are read from or point to.
pub fn files_of(data: &Dataset) -> impl Iterator<Item = PathBuf> {
    data.iter().flatten().flat_map(|record| {
        let images = record.images.into_iter().filter_map(|image| match image {
            ImageSource::File(path) => Some(path),
            ImageSource::Embedded(_) => None,
        });
        let text = if let Some(TextView::File(path)) = record.text { Some(path) } else { None };
        images.chain(text).chain([record.origin.file])
    })
}

/// Fails where one of `inputs` is, or lies in, one of `removed`, or is a run whose weights are.
pub fn ensure_apart(
    removed: impl IntoIterator<Item = PathBuf>,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    let removed: Vec<_> = removed.into_iter().flat_map(fs::canonicalize).collect();
    for input in inputs.into_iter().take_while(|_| !removed.is_empty()).flat_map(fs::canonicalize) {
        let is_lost = |entry: &PathBuf| {
            input.starts_with(entry) || (holds_weights(entry) && entry.parent() == Some(&input))
        };
        ensure!(
            !removed.iter().any(is_lost),
            "this run would remove {}, which it reads; choose another --out or, to resume, name what the run was \
             started with",
            input.display()
        );
    }
    Ok(())
}

pub fn in_the_way(entry: &Path) -> Error {
    anyhow!("{} is in the way, and no run wrote it; move it or choose another --out", entry.display())
}
