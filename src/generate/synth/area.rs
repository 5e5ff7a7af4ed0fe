//! Rectangles, for laying pictures out.

use super::canvas::{Point, SIZE};

#[derive(Clone, Copy)]
pub struct Area {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

impl Area {
    pub const PICTURE: Self = Self { left: 0.0, top: 0.0, width: SIZE, height: SIZE };

    pub fn around((x, y): Point, width: f64, height: f64) -> Self {
        Self { left: x - width / 2.0, top: y - height / 2.0, width, height }
    }

    /// The point at these shares of the width and the height.
    pub fn at(self, across: f64, down: f64) -> Point {
        (self.left + across * self.width, self.top + down * self.height)
    }

    pub fn centre(self) -> Point {
        self.at(0.5, 0.5)
    }

    pub fn shorter_side(self) -> f64 {
        self.width.min(self.height)
    }

    pub fn inset(self, margin: f64) -> Self {
        Self::around(self.centre(), self.width - 2.0 * margin, self.height - 2.0 * margin)
    }

    /// The top `height` pixels, and the rest.
    pub fn split_top(self, height: f64) -> (Self, Self) {
        (Self { height, ..self }, Self { top: self.top + height, height: self.height - height, ..self })
    }

    /// The left `width` pixels, and the rest.
    pub fn split_left(self, width: f64) -> (Self, Self) {
        (Self { width, ..self }, Self { left: self.left + width, width: self.width - width, ..self })
    }

    /// Equal cells, `gap` apart, in reading order.
    pub fn grid(self, columns: usize, rows: usize, gap: f64) -> Vec<Self> {
        let [width, height] = [(self.width, columns), (self.height, rows)]
            .map(|(length, cells)| (length + gap) / cells as f64 - gap);
        let cell = |index: usize| Self {
            left: self.left + (index % columns) as f64 * (width + gap),
            top: self.top + (index / columns) as f64 * (height + gap),
            width,
            height,
        };
        (0..columns * rows).map(cell).collect()
    }

    /// `count` cells of a grid that is about square, with a short last row in the middle.
    pub fn tiles(self, count: usize, gap: f64) -> Vec<Self> {
        let columns = (count - 1).isqrt() + 1;
        let mut cells = self.grid(columns, count.div_ceil(columns), gap);
        let unused = cells.len() - count;
        cells.truncate(count);
        for cell in cells.iter_mut().rev().take(columns - unused) {
            cell.left += unused as f64 * (cell.width + gap) / 2.0;
        }
        cells
    }
}
