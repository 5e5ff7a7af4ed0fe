//! A shop page as a browser might show it.

use rand::prelude::*;

use super::{Page, Product};
use crate::generate::synth::area::Area;
use crate::generate::synth::canvas::{Anchor, Canvas, Font, Point};
use crate::generate::synth::claims::pick;

/// The colour of the header and the buttons, and that of the page.
const THEMES: [(&str, &str); 5] = [
    ("#1f3a5f", "#eef2f7"),
    ("#0f6b62", "#eef6f3"),
    ("#8a3b12", "#fbf3ea"),
    ("#2b2d33", "#f2f2f2"),
    ("#7a1f4d", "#faf0f4"),
];
const WHITE: &str = "#ffffff";
const INK: &str = "#1c2026";
const EDGE: &str = "#d5d9e0";
const HEADER_HEIGHT: f64 = 56.0;

struct Screenshot<'a> {
    canvas: Canvas,
    font: Font,
    page: &'a Page,
    accent: &'static str,
    corner: f64,
}

pub fn draw(page: &Page, rng: &mut impl Rng) -> Canvas {
    let (font, [&(accent, background)]) = (Font::choose(rng), pick(&THEMES, rng));
    let corner = rng.random_range(0..=12).into();
    let mut shot = Screenshot { canvas: Canvas::new(font, background), font, page, accent, corner };
    let (header, body) = Area::PICTURE.split_top(HEADER_HEIGHT);
    shot.header(header);
    let (body, count) = (body.inset(8.0), page.products.len());
    if rng.random() {
        page.products.iter().zip(body.tiles(count, 8.0)).for_each(|(product, area)| shot.tile(product, area));
    } else {
        page.products
            .iter()
            .zip(body.grid(1, count.max(4), 6.0))
            .for_each(|(product, area)| shot.row(product, area));
    }
    shot.canvas
}

impl Screenshot<'_> {
    fn header(&mut self, area: Area) {
        let canvas = &mut self.canvas;
        canvas.rectangle(area.at(0.0, 0.0), area.at(1.0, 1.0), self.accent);
        canvas.text(self.page.shop, area.at(0.025, 0.5), Anchor::Start, 26.0, WHITE);
        let search = Area::around(area.at(0.61, 0.5), 256.0, 34.0);
        canvas.card(search, self.corner, WHITE, WHITE);
        canvas.text(self.page.ware, search.at(0.05, 0.48), Anchor::Start, 19.0, INK);
        canvas.tinted_icon("search", search.at(0.92, 0.5), 20.0, self.accent);
        canvas.tinted_icon("cart", area.at(0.935, 0.5), 32.0, WHITE);
    }

    /// A product in a grid: its picture over its details.
    fn tile(&mut self, product: &Product, area: Area) {
        self.canvas.card(area, self.corner, WHITE, EDGE);
        let inner = area.inset(8.0);
        let (left, middle, right) = (inner.left, inner.centre().0, inner.left + inner.width);
        let line = |share: f64| inner.at(0.0, share).1;
        self.canvas.tinted_icon(self.page.ware, (middle, line(0.19)), 80.0, product.colour.paint);
        self.name(product, (middle, line(0.46)), Anchor::Middle, inner.width + 10.0);
        let size = (inner.width / 8.5).min(22.0);
        self.price(product, (left, line(0.6)), Anchor::Start, size);
        self.rating(product, (right - 3.2 * size, line(0.6)), size);
        self.stock(product, (middle, line(0.735)), Anchor::Middle);
        self.button(product, Area::around((middle, line(0.92)), inner.width, 30.0));
    }

    /// A product in a list: its picture beside its details.
    fn row(&mut self, product: &Product, area: Area) {
        self.canvas.card(area, self.corner, WHITE, EDGE);
        let (picture, details) = area.split_left(area.height.min(92.0));
        self.canvas.tinted_icon(self.page.ware, picture.centre(), picture.width - 14.0, product.colour.paint);
        self.name(product, details.at(0.02, 0.3), Anchor::Start, 0.65 * details.width);
        self.price(product, details.at(0.97, 0.27), Anchor::End, 22.0);
        self.rating(product, details.at(0.02, 0.72), 19.0);
        self.stock(product, details.at(0.26, 0.72), Anchor::Start);
        self.button(product, Area::around(details.at(0.82, 0.72), 120.0, 27.0));
    }

    fn name(&mut self, product: &Product, point: Point, anchor: Anchor, room: f64) {
        let size = self.font.fit(self.page.products.iter().map(|product| &product.name), room, 22.0);
        self.canvas.text(&product.name, point, anchor, size, INK);
    }

    fn price(&mut self, product: &Product, point: Point, anchor: Anchor, size: f64) {
        self.canvas.text(&format!("${}", product.price()), point, anchor, size, INK);
    }

    fn rating(&mut self, product: &Product, (x, y): Point, size: f64) {
        self.canvas.tinted_icon("star", (x + 0.55 * size, y), 1.1 * size, "#f5a300");
        self.canvas.text(&product.stars(), (x + 1.25 * size, y), Anchor::Start, size, INK);
    }

    fn stock(&mut self, product: &Product, point: Point, anchor: Anchor) {
        let ink = if product.in_stock { "#157332" } else { "#b42318" };
        self.canvas.text(product.stock(), point, anchor, 18.0, ink);
    }

    fn button(&mut self, product: &Product, area: Area) {
        self.canvas.card(area, self.corner, self.accent, self.accent);
        self.canvas.text(&format!("View {}", product.button), area.centre(), Anchor::Middle, 19.0, WHITE);
    }
}
