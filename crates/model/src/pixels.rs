//! What every image processor does to pixels: resizing, and scaling their values.

use std::borrow::Cow;

use anyhow::{Result, bail};
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;
use serde::Deserialize;

/// Fields of `preprocessor_config.json`. Qwen's leaves out those that have their default.
#[derive(Clone, Deserialize)]
#[serde(default)]
pub(crate) struct Pixels {
    pub do_resize: bool,
    do_rescale: bool,
    do_normalize: bool,
    rescale_factor: f32,
    image_mean: [f32; 3],
    image_std: [f32; 3],
    /// One of Pillow's numbers for its filters.
    resample: u8,
}

impl Default for Pixels {
    fn default() -> Self {
        Self {
            do_resize: true,
            do_rescale: true,
            do_normalize: true,
            rescale_factor: 1.0 / 255.0,
            image_mean: [0.481_454_67, 0.457_827_5, 0.408_210_72],
            image_std: [0.268_629_55, 0.261_302_6, 0.275_777_1],
            resample: 3,
        }
    }
}

impl Pixels {
    /// For each channel, the factor and the offset that turn its bytes into the tower's input.
    pub fn normalisation(&self) -> [(f32, f32); 3] {
        let rescale = if self.do_rescale { self.rescale_factor } else { 1.0 };
        let (mean, std) =
            if self.do_normalize { (self.image_mean, self.image_std) } else { ([0.0; 3], [1.0; 3]) };
        std::array::from_fn(|channel| (rescale / std[channel], -mean[channel] / std[channel]))
    }

    pub fn resize(&self, image: &RgbImage, (width, height): (u32, u32)) -> Result<RgbImage> {
        let filter = match self.resample {
            1 => FilterType::Lanczos3,
            2 => FilterType::Bilinear,
            3 => FilterType::CatmullRom,
            other => bail!("the processor's resample filter {other} is not supported"),
        };
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
        // Across and then down, as in Pillow and torchvision; the library's own order is the other.
        let mut image = Cow::Borrowed(image);
        for size in [(width, image.height()), (width, height)] {
            if image.dimensions() != size {
                let mut resized = RgbImage::new(size.0, size.1);
                Resizer::new().resize(&*image, &mut resized, &options)?;
                image = Cow::Owned(resized);
            }
        }
        Ok(image.into_owned())
    }
}
