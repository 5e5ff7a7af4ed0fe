//! Paths as data files hold them: relative to the file.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// In lower case; empty where there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// The folders that a file's paths may start from, the likeliest first.
///
/// A linked file has two: its paths were written for where it really is, unless, as in Hugging
/// Face's cache, every file of the folder is a link into a store.
pub fn bases(file: &Path) -> Vec<PathBuf> {
    let target = file.canonicalize().ok().filter(|_| file.is_symlink());
    target.as_deref().into_iter().chain([file]).map(|file| folder_of(file).to_owned()).collect()
}

/// Where `written` leads: under the first of `bases` that has it, or else under the first.
pub fn resolve(written: &str, bases: &[PathBuf]) -> Result<PathBuf> {
    let is_address =
        ["http://", "https://", "s3://", "gs://"].iter().any(|scheme| written.starts_with(scheme));
    ensure!(!is_address, "{written} is an address; download the file and give its path");
    let on_drive = matches!(written.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\' | b'/', ..]);
    ensure!(cfg!(windows) || !on_drive, "{written} is on a Windows drive; make it relative to the data file");
    let written = written.replace('\\', "/");
    let mut places = bases.iter().map(|base| base.join(&written));
    let found = if bases.len() > 1 { places.clone().find(|place| place.exists()) } else { None };
    found.or_else(|| places.next()).context("there is no folder to look in")
}

/// Spells paths for a file in one folder, so that they lead to the same place from there.
pub struct RelativePaths {
    from: PathBuf,
    /// Spares a walk along the links for every file of a folder.
    folders: HashMap<PathBuf, PathBuf>,
}

impl RelativePaths {
    const REMEMBERED: usize = 1024;

    pub fn new(folder: &Path) -> Result<Self> {
        Ok(Self { from: real_folder(folder)?, folders: HashMap::new() })
    }

    pub fn spell(&mut self, file: &Path) -> Result<String> {
        let folder = folder_of(file);
        if !self.folders.contains_key(folder) {
            if self.folders.len() == Self::REMEMBERED {
                self.folders.clear();
            }
            let real = real_folder(folder)?;
            self.folders.insert(folder.to_owned(), pathdiff::diff_paths(&real, &self.from).unwrap_or(real));
        }
        // The file itself may be a link, and keeps its name: the extension says how to read it.
        let path = self.folders[folder].join(file.file_name().unwrap_or_default());
        let text = path.to_str().with_context(|| format!("{} is not UTF-8; rename it", file.display()))?;
        Ok(text.replace(std::path::MAIN_SEPARATOR, "/"))
    }
}

/// The folder without links, since `..` leaves the folder that a link leads to. It need not exist.
fn real_folder(folder: &Path) -> Result<PathBuf> {
    let mut real = PathBuf::new();
    for part in std::path::absolute(Path::new(".").join(folder))?.components() {
        match part {
            Component::ParentDir => drop(real.pop()),
            _ => real.push(part),
        }
        real = real.canonicalize().unwrap_or(real);
    }
    Ok(real)
}
