use image::codecs::jpeg::JpegEncoder;
use image::{ImageBuffer, ImageEncoder, Luma, Rgb, Rgba};

use super::*;

fn encode(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn is_red(pixel: &Rgb<u8>) -> bool {
    pixel[0] > 230 && pixel[1] < 25 && pixel[2] < 25
}

fn complaint(bytes: &[u8]) -> String {
    decode(bytes).unwrap_err().to_string()
}

#[test]
fn all_eight_orientations_load_upright() {
    // Where EXIF says that the stored top left corner is shown: at the right, and at the bottom.
    let corners = [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0), (1, 0), (1, 1), (0, 1)];
    let stored = RgbImage::from_fn(64, 32, |x, y| Rgb([if x < 16 && y < 16 { 255 } else { 0 }, 0, 0]));
    for (tag, (right, bottom)) in (1..).zip(corners) {
        let exif =
            [b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0", &[tag, 0, 0, 0, 0, 0, 0, 0][..]].concat();
        let mut jpeg = Vec::new();
        let mut encoder = JpegEncoder::new_with_quality(&mut jpeg, 95);
        encoder.set_exif_metadata(exif).unwrap();
        encoder.encode_image(&stored).unwrap();

        let (image, size) = (decode(&jpeg).unwrap(), if tag > 4 { (32, 64) } else { (64, 32) });
        assert_eq!((image.dimensions(), dimensions(&jpeg).unwrap()), (size, size), "tag {tag}");
        assert!(is_red(image.get_pixel(right * (size.0 - 1), bottom * (size.1 - 1))), "tag {tag}");
    }
}

#[test]
fn cmyk_palette_and_16_bit_keep_their_colours() {
    let cmyk = decode(include_bytes!("../../../tests/fixtures/images/red_cmyk.jpg")).unwrap();
    assert!(cmyk.pixels().all(is_red));
    let palette =
        decode(include_bytes!("../../../tests/fixtures/images/red_then_clear_palette.png")).unwrap();
    assert_eq!(palette.into_raw(), [255, 0, 0, 255, 255, 255]);
    let deep = ImageBuffer::from_pixel(1, 1, Luma([0x8080u16]));
    assert_eq!(decode(&encode(deep, ImageFormat::Png)).unwrap().into_raw(), [128; 3]);
}

#[test]
fn every_format_is_told_by_its_content() {
    use ImageFormat::{Bmp, Gif, Jpeg, Png, Tiff, WebP};
    for format in [Bmp, Gif, Jpeg, Png, Tiff, WebP] {
        let file = tempfile::Builder::new().suffix(".wrong.png").tempfile().unwrap();
        std::fs::write(&file, encode(RgbImage::from_pixel(8, 8, Rgb([255, 0, 0])), format)).unwrap();
        let image = crate::data::ImageSource::File(file.path().into()).load().unwrap();
        assert!(image.pixels().all(is_red), "{format:?}");
    }
}

/// The greys that one row of ink comes out as; `None` is transparent.
fn flattened(inks: &[Option<u8>]) -> Vec<u8> {
    let pixel = |x: u32, _| inks[x as usize].map_or(Rgba([0; 4]), |ink| Rgba([ink, ink, ink, 255]));
    let png = encode(RgbaImage::from_fn(inks.len() as u32, 1, pixel), ImageFormat::Png);
    decode(&png).unwrap().pixels().map(|pixel| pixel[0]).collect()
}

#[test]
fn text_on_a_transparent_background_stays_readable() {
    let (black, white) = (Some(0), Some(255));
    assert_eq!(flattened(&[None, black, None]), [255, 0, 255]);
    assert_eq!(flattened(&[None, white, None]), [0, 255, 0]);
    assert_eq!(flattened(&[None, white, None, black, None]), [128, 255, 128, 0, 128]);
}

#[test]
fn a_white_panel_does_not_hide_the_black_labels_beside_it() {
    let row = [[None, Some(0)].repeat(4), vec![None], vec![Some(255); 500], vec![None]].concat();
    assert_eq!(flattened(&row)[..2], [255, 0]);
}

#[test]
fn tiny_thin_and_huge_images_load() {
    for size in [(1, 1), (27, 257), (1, 5000), (690, 15420)] {
        let bmp = encode(RgbImage::new(size.0, size.1), ImageFormat::Bmp);
        assert_eq!(decode(&bmp).unwrap().dimensions(), size);
    }
}

#[test]
fn a_header_that_claims_60000_squared_is_refused_unread() {
    let mut jpeg = encode(RgbImage::new(8, 8), ImageFormat::Jpeg);
    let frame = jpeg.windows(2).position(|marker| marker == [0xFF, 0xC0]).unwrap();
    jpeg[frame + 5..frame + 9].copy_from_slice(&60000u16.to_be_bytes().repeat(2));
    assert!(complaint(&jpeg).contains("60000x60000 is over the limit"));
    assert!(dimensions(&jpeg).is_err());
}

#[test]
fn broken_files_are_named_for_what_they_are() {
    let jpeg = encode(RgbImage::from_fn(64, 64, |x, y| Rgb([(x * y) as u8; 3])), ImageFormat::Jpeg);
    assert!(complaint(&jpeg[..jpeg.len() - 100]).contains("cut off"));
    assert!(decode(&[&jpeg[..], b"a phone's trailing video"].concat()).is_ok());
    assert!(complaint(b"").contains("empty"));
    assert!(complaint(b"<html>404</html>").contains("not a PNG"));
    assert!(complaint(b"version https://git-lfs.github.com/spec/v1").contains("git lfs pull"));
}
