//! Small copies of images for a page to carry, within a fixed total size.

use std::collections::HashMap;

use anyhow::Result;
use base64::Engine;
use image::codecs::jpeg::JpegEncoder;
use image::imageops;
use rayon::prelude::*;

use crate::data::ImageSource;

const BUDGET_BYTES: usize = 16 << 20;
const MAX_IMAGES_PER_CARD: usize = 4;
const QUALITY: u8 = 75;
/// A page with few images can afford ones in which a chart's labels are readable.
const FEW_IMAGES: usize = 200;
const LARGE_EDGE: u32 = 640;
const SMALL_EDGE: u32 = 384;
/// Images that are decoded between looks at the budget.
const CHUNK: usize = 32;

/// The distinct images that a page's cards show.
#[derive(Default)]
pub(super) struct Thumbnails {
    images: Vec<ImageSource>,
    indices: HashMap<ImageSource, usize>,
}

impl Thumbnails {
    /// The places that `images` will have in [`encode`](Self::encode).
    pub fn add(&mut self, images: &[ImageSource]) -> Vec<usize> {
        let index = |image: &ImageSource| {
            *self.indices.entry(image.clone()).or_insert_with(|| {
                self.images.push(image.clone());
                self.images.len() - 1
            })
        };
        images.iter().take(MAX_IMAGES_PER_CARD).map(index).collect()
    }

    /// A data URL for each image until the budget is spent; `None` for one that cannot be read,
    /// since replies may be scored where their images are not.
    pub fn encode(&self) -> Vec<Option<String>> {
        let edge = if self.images.len() <= FEW_IMAGES { LARGE_EDGE } else { SMALL_EDGE };
        let mut spent = 0;
        let chunks = self.images.chunks(CHUNK);
        let urls = chunks
            .flat_map(|chunk| chunk.par_iter().map(|image| data_url(image, edge).ok()).collect::<Vec<_>>());
        urls.take_while(|url| {
            spent += url.as_ref().map_or(0, String::len);
            spent <= BUDGET_BYTES
        })
        .collect()
    }
}

fn data_url(image: &ImageSource, edge: u32) -> Result<String> {
    let mut pixels = image.load()?;
    let longest = pixels.width().max(pixels.height());
    if longest > edge {
        let scaled = |side: u32| (u64::from(side) * u64::from(edge)).div_ceil(u64::from(longest)) as u32;
        pixels = imageops::thumbnail(&pixels, scaled(pixels.width()), scaled(pixels.height()));
    }
    let mut jpeg = Vec::new();
    JpegEncoder::new_with_quality(&mut jpeg, QUALITY).encode_image(&pixels)?;
    Ok(format!("data:image/jpeg;base64,{}", base64::engine::general_purpose::STANDARD.encode(jpeg)))
}
