//! Decoding an image into what a person sees when they open it.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, RgbImage, RgbaImage};

/// Above the 200 megapixels of the largest phone cameras.
const MAX_PIXELS: u64 = 250_000_000;

pub fn decode(bytes: &[u8]) -> Result<RgbImage> {
    let mut decoder = open(bytes)?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(if image.has_alpha() { flatten(image.into_rgba8()) } else { image.into_rgb8() })
}

pub fn dimensions(bytes: &[u8]) -> Result<(u32, u32)> {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    let mut decoder = open(bytes)?;
    let (width, height) = decoder.dimensions();
    let sideways = matches!(decoder.orientation()?, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH);
    Ok(if sideways { (height, width) } else { (width, height) })
}

/// Reads the header. The content decides the format, as extensions are often wrong.
fn open(bytes: &[u8]) -> Result<impl ImageDecoder> {
    ensure!(!bytes.is_empty(), "the file is empty");
    ensure!(!bytes.starts_with(b"version https://git-lfs"), "it is a Git LFS pointer; run `git lfs pull`");
    let format = image::guess_format(bytes).ok().filter(ImageFormat::reading_enabled);
    let format = format.context("it is not a PNG, JPEG, WebP, GIF, BMP or TIFF image; convert it to one")?;
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut limits = Limits::default();
    limits.max_alloc = Some(8 * MAX_PIXELS);
    reader.limits(limits);
    let decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let pixels = u64::from(width) * u64::from(height);
    ensure!(pixels > 0, "it has no pixels");
    ensure!(pixels <= MAX_PIXELS, "{width}x{height} is over the limit of 250 megapixels; scale it down");
    ensure!(format != ImageFormat::Jpeg || !is_cut_off(bytes), "the file is cut off; copy it again");
    Ok(decoder)
}

/// Whether a JPEG lacks its end marker. The decoder would silently paint the missing part grey.
fn is_cut_off(jpeg: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xDA;
    // The segments before the scan are skipped because a thumbnail in them has an end marker too.
    let mut rest = &jpeg[2..];
    while let &[0xFF, marker, high, low, ..] = rest
        && marker != START_OF_SCAN
    {
        let length = if marker == 0xFF { 1 } else { 2 + usize::from(u16::from_be_bytes([high, low])) };
        rest = rest.get(length..).unwrap_or_default();
    }
    !rest.windows(2).rev().any(|pair| pair == [0xFF, 0xD9])
}

/// Lays the image over its background, reusing its buffer.
fn flatten(image: RgbaImage) -> RgbImage {
    let (width, height) = image.dimensions();
    let background = u32::from(background(&image));
    let mut buffer = image.into_raw();
    let pixels = buffer.len() / 4;
    for index in 0..pixels {
        let [red, green, blue, alpha] = buffer.as_chunks().0[index];
        let alpha = u32::from(alpha);
        let blend = |value| ((u32::from(value) * alpha + background * (255 - alpha) + 127) / 255) as u8;
        buffer.as_chunks_mut().0[index] = [blend(red), blend(green), blend(blue)];
    }
    buffer.truncate(3 * pixels);
    RgbImage::from_raw(width, height, buffer).expect("there are three bytes a pixel")
}

/// White, unless that would hide what is drawn: then black, or grey under both light and dark ink.
///
/// Only ink that touches transparency counts, so a chart's white panel does not outvote its labels.
fn background(image: &RgbaImage) -> u8 {
    let (mut all, mut light, mut dark) = (0u64, 0, 0);
    for pair in image.as_chunks::<4>().0.windows(2).filter(|pair| pair[0][3].min(pair[1][3]) < 255) {
        let [red, green, blue, alpha] =
            if pair[0][3] > pair[1][3] { pair[0] } else { pair[1] }.map(u64::from);
        let brightness = (2 * red + 5 * green + blue) / 8;
        all += alpha;
        light += if brightness > 215 { alpha } else { 0 };
        dark += if brightness < 90 { alpha } else { 0 };
    }
    match (4 * light > all, 50 * dark > all) {
        (false, _) => 255,
        (true, false) => 0,
        (true, true) => 128,
    }
}

#[cfg(test)]
mod tests;
