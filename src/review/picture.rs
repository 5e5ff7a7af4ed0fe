//! An image as a browser can show it: the pixels that a model gets, whatever the file's format.

use anyhow::Result;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::imageops;

use crate::data::ImageSource;

/// Charts and screenshots stay exact; a camera's photo would take tens of megabytes that way.
const LOSSLESS_PIXELS: f64 = 2.5e6;
const MAX_PIXELS: f64 = 16e6;
const MAX_EDGE: f64 = 32_000.0;
const QUALITY: u8 = 90;

/// The media type and the bytes.
pub fn encode(image: &ImageSource) -> Result<(&'static str, Vec<u8>)> {
    let mut pixels = image.load()?;
    let (width, height) = (f64::from(pixels.width()), f64::from(pixels.height()));
    let scale = (MAX_PIXELS / (width * height)).sqrt().min(MAX_EDGE / width.max(height));
    if scale < 1.0 {
        pixels = imageops::thumbnail(&pixels, (width * scale).ceil() as u32, (height * scale).ceil() as u32);
    }
    let mut bytes = Vec::new();
    if width * height <= LOSSLESS_PIXELS {
        pixels.write_with_encoder(PngEncoder::new(&mut bytes))?;
        return Ok(("image/png", bytes));
    }
    pixels.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, QUALITY))?;
    Ok(("image/jpeg", bytes))
}
