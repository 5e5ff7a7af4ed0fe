//! Writing results without losing earlier ones.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Refuses to go on where `path` already holds results and the user did not ask to replace them.
pub fn refuse_existing(path: &Path, overwrite: bool) -> Result<()> {
    let taken = fs::read_dir(path).map_or(path.exists(), |mut entries| entries.next().is_some());
    ensure!(
        overwrite || !taken,
        "{} already exists; choose another --out or pass --overwrite",
        path.display()
    );
    Ok(())
}

/// Writes `path` whole or not at all, creating its folder.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let attempt = || {
        let absolute = std::path::absolute(path)?;
        let folder = absolute.parent().context("it is not a file name")?;
        fs::create_dir_all(folder)?;
        // `File::create` gives the usual permissions, where a temporary file would be private.
        let mut file = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
        let mut buffered = BufWriter::new(file.as_file_mut());
        write(&mut buffered)?;
        buffered.into_inner().map_err(|error| error.into_error())?.sync_all()?;
        file.persist(path)?;
        anyhow::Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, |out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        Ok(writeln!(out)?)
    })
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// What is in `folder`; nothing where it does not exist.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let list = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>();
    list().with_context(|| format!("cannot read the folder {}", folder.display()))
}

/// Removes a file or a whole folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let Ok(found) = fs::symlink_metadata(path) else { return Ok(()) };
    if found.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
        .with_context(|| format!("cannot remove {}", path.display()))
}

/// Puts `folder` and all that is in it on disk.
pub fn sync_tree(folder: &Path) -> Result<()> {
    for entry in entries(folder)? {
        if entry.is_dir() {
            sync_tree(&entry)?;
        } else {
            File::options().write(true).open(entry)?.sync_all()?;
        }
    }
    sync_folder(folder)
}

/// Puts the names in `folder` on disk, which makes a rename last. Only Unix can open a folder.
pub fn sync_folder(folder: &Path) -> Result<()> {
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}
