//! A square picture, built as SVG and rendered with an embedded font.

use anyhow::{Context, Result};
use image::codecs::png::PngEncoder;
use image::{DynamicImage, RgbaImage};
use minijinja::HtmlEscape;
use rand::prelude::*;
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{self, FontData, FontKey, FontResolver};

use super::area::Area;
use super::icons;

/// Width and height in pixels: one tile of a small model's image tower.
pub const SIZE: f64 = 512.0;

pub type Point = (f64, f64);

/// The one typeface of a picture.
#[derive(Clone, Copy)]
pub struct Font {
    file: fn() -> &'static [u8],
    /// A generous width of an average character, as a share of the font size.
    advance: f64,
}

impl Font {
    const ALL: [Self; 5] = [
        Self { file: dejavu::sans::regular, advance: 0.66 },
        Self { file: dejavu::sans::bold, advance: 0.75 },
        Self { file: dejavu::sans_condensed::bold, advance: 0.68 },
        Self { file: dejavu::sans_mono::regular, advance: 0.62 },
        Self { file: dejavu::serif::regular, advance: 0.68 },
    ];

    pub fn choose(rng: &mut impl Rng) -> Self {
        Self::ALL[rng.random_range(0..Self::ALL.len())]
    }

    /// Room enough for the longest of `texts` at size 1.
    pub fn width(self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> f64 {
        texts.into_iter().map(|text| text.as_ref().chars().count()).max().unwrap_or(0) as f64 * self.advance
    }

    /// The largest size, up to `largest`, at which each of `texts` fits into `room` pixels.
    pub fn fit(self, texts: impl IntoIterator<Item = impl AsRef<str>>, room: f64, largest: f64) -> f64 {
        (room / self.width(texts)).min(largest)
    }
}

impl FontResolver for Font {
    fn select_font(&self, _: &usvg::Font) -> Option<FontKey> {
        Some(FontKey(0))
    }

    fn select_fallback(&self, _: char, _: &usvg::Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, _: FontKey) -> Option<FontData> {
        Some(FontData::new((self.file)(), 0))
    }
}

/// Which part of a text lies at its point.
#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

pub struct Canvas {
    font: Font,
    elements: Vec<String>,
}

impl Canvas {
    pub fn new(font: Font, background: &str) -> Self {
        let mut canvas = Self { font, elements: Vec::new() };
        canvas.rectangle((0.0, 0.0), (SIZE, SIZE), background);
        canvas
    }

    pub fn rectangle(&mut self, (x, y): Point, (far_x, far_y): Point, fill: &str) {
        self.elements
            .push(format!(r#"<path d="M{x:.0} {y:.0}H{far_x:.0}V{far_y:.0}H{x:.0}Z" fill="{fill}"/>"#));
    }

    /// A rectangle with round corners and an edge.
    pub fn card(&mut self, Area { left, top, width, height }: Area, radius: f64, fill: &str, edge: &str) {
        self.elements.push(format!(
            r#"<rect x="{left:.0}" y="{top:.0}" width="{width:.0}" height="{height:.0}" rx="{radius:.0}" fill="{fill}" stroke="{edge}" stroke-width="2"/>"#
        ));
    }

    pub fn polygon(&mut self, corners: &[Point], fill: &str) {
        let corners: Vec<_> = corners.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        self.elements.push(format!(r#"<polygon points="{}" fill="{fill}"/>"#, corners.join(" ")));
    }

    /// The icon `name` in its own colours, in a square of `size` around `centre`.
    pub fn icon(&mut self, name: &str, centre: Point, size: f64) {
        self.tinted_icon(name, centre, size, "#000000");
    }

    /// An icon that takes any colour.
    pub fn tinted_icon(&mut self, name: &str, (x, y): Point, size: f64, colour: &str) {
        let (left, top, scale) = (x - size / 2.0, y - size / 2.0, size / icons::SIDE);
        self.elements.push(format!(
            r#"<g transform="translate({left:.1} {top:.1}) scale({scale:.3})" color="{colour}">{}</g>"#,
            icons::elements(name)
        ));
    }

    /// Turns what `draw` draws clockwise about `pivot`.
    pub fn turned(&mut self, degrees: f64, (x, y): Point, draw: impl FnOnce(&mut Self)) {
        self.transformed(&format!("rotate({degrees:.0} {x:.1} {y:.1})"), draw);
    }

    /// Where `mirror` is set, swaps left and right of `x` in what `draw` draws.
    pub fn mirrored_if(&mut self, mirror: bool, x: f64, draw: impl FnOnce(&mut Self)) {
        if mirror {
            self.transformed(&format!("matrix(-1 0 0 1 {:.1} 0)", 2.0 * x), draw)
        } else {
            draw(self)
        }
    }

    fn transformed(&mut self, transform: &str, draw: impl FnOnce(&mut Self)) {
        self.elements.push(format!(r#"<g transform="{transform}">"#));
        draw(self);
        self.elements.push("</g>".to_owned());
    }

    pub fn line(&mut self, (x, y): Point, (to_x, to_y): Point, width: f64, stroke: &str) {
        self.elements.push(format!(
            r#"<path d="M{x:.1} {y:.1}L{to_x:.1} {to_y:.1}" stroke="{stroke}" stroke-width="{width}"/>"#
        ));
    }

    pub fn dot(&mut self, (x, y): Point, radius: f64, fill: &str) {
        self.elements.push(format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}" fill="{fill}"/>"#));
    }

    /// A slice of a disc between two angles, as for [`on_circle`].
    pub fn wedge(&mut self, centre: Point, radius: f64, turns: [f64; 2], fill: &str, edge: &str) {
        let (x, y) = centre;
        let [(from_x, from_y), (to_x, to_y)] = turns.map(|turn| on_circle(centre, radius, turn));
        let large = u8::from(turns[1] - turns[0] > 0.5);
        let arc = format!("A{radius:.1} {radius:.1} 0 {large} 1 {to_x:.1} {to_y:.1}");
        self.elements.push(format!(
            r#"<path d="M{x} {y}L{from_x:.1} {from_y:.1}{arc}Z" fill="{fill}" stroke="{edge}" stroke-width="2"/>"#
        ));
    }

    /// One line of text, centred vertically on its point.
    pub fn text(&mut self, text: &str, (x, y): Point, anchor: Anchor, size: f64, fill: &str) {
        let anchor = match anchor {
            Anchor::Start => "start",
            Anchor::Middle => "middle",
            Anchor::End => "end",
        };
        let (baseline, text) = (y + 0.36 * size, HtmlEscape(text));
        self.elements.push(format!(
            r#"<text x="{x:.0}" y="{baseline:.0}" text-anchor="{anchor}" font-size="{size:.1}" fill="{fill}">{text}</text>"#
        ));
    }

    pub fn svg(&self) -> String {
        let body = self.elements.concat();
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="{SIZE}" height="{SIZE}">{body}</svg>"#)
    }

    pub fn tree(&self) -> Result<usvg::Tree> {
        let resolvers = usvg::Resolvers { font: &self.font, ..usvg::Resolvers::default() };
        Ok(usvg::Tree::from_str(&self.svg(), &usvg::Options::default(), &resolvers)?)
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        let side = SIZE as u32;
        let mut pixmap = Pixmap::new(side, side).context("the canvas is empty")?;
        resvg::render(&self.tree()?, Transform::identity(), &mut pixmap.as_mut());
        // The background is opaque, so premultiplied colours are plain ones.
        let pixels = RgbaImage::from_raw(side, side, pixmap.take()).context("the canvas has another size")?;
        let mut png = Vec::new();
        DynamicImage::from(pixels).into_rgb8().write_with_encoder(PngEncoder::new(&mut png))?;
        Ok(png)
    }
}

/// The point `turn` of the way round a circle, clockwise from its top.
pub fn on_circle((x, y): Point, radius: f64, turn: f64) -> Point {
    let (sin, cos) = (turn * std::f64::consts::TAU).sin_cos();
    (x + radius * sin, y - radius * cos)
}
