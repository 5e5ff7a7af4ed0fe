//! The backdrop of a scene, and the panels that divide it.

use rand::prelude::*;

use crate::generate::synth::area::Area;
use crate::generate::synth::canvas::{Anchor, Canvas, Font, Point};
use crate::generate::synth::claims::pick;

pub const INK: &str = "#20242b";
pub const WOOD: &str = "#a9764a";
/// Between panels, and around them.
pub const GAP: f64 = 8.0;
const CAPTION_HEIGHT: f64 = 30.0;

#[derive(Clone, Copy)]
pub struct Backdrop {
    pub page: &'static str,
    pub panel: &'static str,
    pub edge: &'static str,
}

/// All are pale, so that every icon and nameable colour stands out.
const BACKDROPS: [Backdrop; 5] = [
    Backdrop { page: "#e9edf2", panel: "#ffffff", edge: "#b9c2ce" },
    Backdrop { page: "#f1e7d3", panel: "#fffbf2", edge: "#cdbd9c" },
    Backdrop { page: "#dcebf7", panel: "#f7fbff", edge: "#a5c2da" },
    Backdrop { page: "#e1efdd", panel: "#f9fdf7", edge: "#aec9a7" },
    Backdrop { page: "#f3e4e6", panel: "#fffafa", edge: "#d4b6ba" },
];

pub struct Stage {
    pub canvas: Canvas,
    pub backdrop: Backdrop,
    corner: f64,
}

impl Stage {
    pub fn choose(rng: &mut impl Rng) -> Self {
        let (font, [&backdrop]) = (Font::choose(rng), pick(&BACKDROPS, rng));
        Self { canvas: Canvas::new(font, backdrop.page), backdrop, corner: rng.random_range(2..=16).into() }
    }

    pub fn panel(&mut self, area: Area) {
        self.canvas.card(area, self.corner, self.backdrop.panel, self.backdrop.edge);
    }

    /// Draws `count` panels in a grid.
    pub fn tiles(&mut self, count: usize) -> Vec<Area> {
        self.panels(Area::PICTURE.inset(GAP).tiles(count, GAP))
    }

    /// Draws `count` panels of the full width, from the top down.
    pub fn strips(&mut self, count: usize) -> Vec<Area> {
        self.panels(Area::PICTURE.inset(GAP).grid(1, count, GAP))
    }

    fn panels(&mut self, areas: Vec<Area>) -> Vec<Area> {
        areas.iter().for_each(|&area| self.panel(area));
        areas
    }

    /// Heads `panels` with "Frame 1", "Frame 2" or the like, and returns the room left in each.
    pub fn number(&mut self, noun: &str, panels: &[Area]) -> Vec<Area> {
        let caption = |(panel, number): (&Area, usize)| {
            let (head, rest) = panel.split_top(CAPTION_HEIGHT);
            let point = (head.left + 12.0, head.top + 19.0);
            self.canvas.text(&format!("{noun} {number}"), point, Anchor::Start, 21.0, INK);
            rest
        };
        panels.iter().zip(1..).map(caption).collect()
    }

    pub fn ball(&mut self, (x, y): Point, radius: f64, paint: &str) {
        self.canvas.dot((x, y), radius, paint);
        self.canvas.dot((x - 0.35 * radius, y - 0.35 * radius), radius / 4.0, "#ffffff80");
    }

    /// Draws `rows` shelves in `area`, and on them the things that fill their places in reading order.
    pub fn shelves(&mut self, area: Area, rows: usize, things: &[Option<&str>]) {
        for (shelf, row) in area.grid(1, rows, 0.0).into_iter().zip(things.chunks(things.len() / rows)) {
            let (room, board) = shelf.split_top(0.88 * shelf.height);
            self.canvas.card(board.split_top(0.6 * board.height).0, 2.0, WOOD, WOOD);
            for (place, thing) in room.grid(row.len(), 1, 0.0).into_iter().zip(row) {
                let (size, (x, floor)) = (0.88 * place.shorter_side().min(170.0), place.at(0.5, 1.0));
                if let Some(thing) = thing {
                    self.canvas.icon(thing, (x, floor - 0.46 * size), size);
                }
            }
        }
    }
}
