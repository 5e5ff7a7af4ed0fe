//! Images, read when they are needed.

use std::fmt;
use std::fs;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use image::RgbImage;

use super::pixels;
use crate::output::write_atomically;

const MAX_FILE_BYTES: u64 = 1 << 30;

/// Where an image's bytes are. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ImageSource {
    File(PathBuf),
    /// Inside a data file, or a page of a PDF.
    Embedded(EmbeddedImage),
}

/// A way to get at an image that has no file of its own.
#[derive(Clone)]
pub struct EmbeddedImage {
    /// Says where it is, and so tells it from every other.
    place: Arc<str>,
    read: Arc<dyn Fn() -> Result<Vec<u8>> + Send + Sync>,
}

impl ImageSource {
    pub(super) fn embedded(
        place: String,
        read: impl Fn() -> Result<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        Self::Embedded(EmbeddedImage { place: place.into(), read: Arc::new(read) })
    }

    /// The encoded image.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let bytes = match self {
            Self::File(path) => read_file(path),
            Self::Embedded(image) => (image.read)(),
        };
        bytes.with_context(|| format!("cannot read the image {self}"))
    }

    /// The pixels, upright, with transparency laid over a background that keeps them readable.
    pub fn load(&self) -> Result<RgbImage> {
        pixels::decode(&self.bytes()?).with_context(|| format!("cannot decode the image {self}"))
    }

    /// Upright width and height, from the header alone.
    pub fn dimensions(&self) -> Result<(u32, u32)> {
        pixels::dimensions(&self.bytes()?).with_context(|| format!("cannot decode the image {self}"))
    }

    /// A short hash of the bytes: the same for copies of a file, wherever they lie.
    pub fn digest(&self) -> Result<String> {
        Ok(digest(&self.bytes()?))
    }

    /// The image's file. An embedded image is first written into `folder`, named by its digest.
    pub fn to_file(&self, folder: &Path) -> Result<PathBuf> {
        if let Self::File(path) = self {
            return Ok(path.clone());
        }
        let bytes = self.bytes()?;
        let extension = image::guess_format(&bytes).map_or("bin", |format| format.extensions_str()[0]);
        let path = folder.join(digest(&bytes)).with_extension(extension);
        if !path.exists() {
            write_atomically(&path, |out| Ok(out.write_all(&bytes)?))?;
        }
        Ok(path)
    }
}

pub(super) fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..16].to_owned()
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    ensure!(metadata.is_file(), "it is not a file");
    ensure!(metadata.len() <= MAX_FILE_BYTES, "it is over the limit of 1 GiB");
    Ok(fs::read(path)?)
}

impl fmt::Display for ImageSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Embedded(image) => image.place.fmt(f),
        }
    }
}

impl fmt::Debug for EmbeddedImage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.fmt(f)
    }
}

impl PartialEq for EmbeddedImage {
    fn eq(&self, other: &Self) -> bool {
        self.place == other.place
    }
}

impl Eq for EmbeddedImage {}

impl Hash for EmbeddedImage {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.place.hash(state);
    }
}
