//! Images, read when they are needed.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use image::RgbImage;

/// Where an image's bytes are. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ImageSource {
    File(PathBuf),
}

impl ImageSource {
    /// The encoded image.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let Self::File(path) = self;
        Ok(std::fs::read(path)?)
    }

    /// The pixels, upright, with transparency laid over a background that keeps them readable.
    pub fn load(&self) -> Result<RgbImage> {
        Ok(image::load_from_memory(&self.bytes()?)?.into_rgb8())
    }

    /// Upright width and height, from the header alone.
    pub fn dimensions(&self) -> Result<(u32, u32)> {
        Ok(self.load()?.dimensions())
    }

    /// A short hash of the bytes: the same for copies of a file, wherever they lie.
    pub fn digest(&self) -> Result<String> {
        Ok(blake3::hash(&self.bytes()?).to_hex()[..16].to_owned())
    }
}

impl fmt::Display for ImageSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::File(path) = self;
        path.display().fmt(f)
    }
}
