//! The order in which an image's patches become rows: window by window, and within a window token by
//! token. A window is then a run of rows, and folding patches into tokens is a change of shape.

use std::ops::Range;

use image::RgbImage;

use super::TowerConfig;

pub(super) struct Grid {
    /// Rows and columns of patches.
    size: [usize; 2],
    /// Each row's patch, by its row and column in the image.
    pub patches: Vec<[usize; 2]>,
    /// For each row, the rows of its window.
    pub windows: Vec<Range<u32>>,
    /// Each token's number in reading order.
    pub tokens: Vec<u32>,
}

/// The cells of a rectangle in reading order.
fn cells(rows: Range<usize>, columns: Range<usize>) -> impl Iterator<Item = [usize; 2]> {
    rows.flat_map(move |row| columns.clone().map(move |column| [row, column]))
}

impl Grid {
    /// `rows` by `columns` tokens of `fold` by `fold` patches, in windows of `side` by `side` tokens.
    pub fn new([rows, columns]: [usize; 2], fold: usize, side: usize) -> Self {
        let (mut patches, mut windows, mut tokens) = (Vec::new(), Vec::new(), Vec::new());
        let part = |index: usize, length: usize| index * length..(index + 1) * length;
        let window = |index: usize, end: usize| index * side..end.min((index + 1) * side);
        for [down, across] in cells(0..rows.div_ceil(side), 0..columns.div_ceil(side)) {
            let start = patches.len() as u32;
            for [row, column] in cells(window(down, rows), window(across, columns)) {
                tokens.push((row * columns + column) as u32);
                patches.extend(cells(part(row, fold), part(column, fold)));
            }
            windows.resize(patches.len(), start..patches.len() as u32);
        }
        Self { size: [rows * fold, columns * fold], patches, windows, tokens }
    }

    /// For each token in reading order, its place in this order.
    pub fn places(&self) -> Vec<u32> {
        let mut places: Vec<u32> = (0..self.tokens.len() as u32).collect();
        places.sort_by_key(|&place| self.tokens[place as usize]);
        places
    }

    /// `[rows, channels, frames, patch, patch]`, flat. Bytes are a quarter as much to send to a device.
    pub fn bytes(&self, image: &RgbImage, config: &TowerConfig) -> Vec<u8> {
        let (edge, frames) = (config.patch_size, config.frames.unwrap_or(1));
        let (width, (pixels, _)) = (image.width() as usize, image.as_raw().as_chunks::<3>());
        let mut bytes = Vec::with_capacity(self.patches.len() * 3 * frames * edge * edge);
        for [row, column] in &self.patches {
            for channel in 0..3 {
                let start = bytes.len();
                for y in row * edge..(row + 1) * edge {
                    let line = &pixels[y * width + column * edge..][..edge];
                    bytes.extend(line.iter().map(|pixel| pixel[channel]));
                }
                (1..frames).for_each(|_| bytes.extend_from_within(start..start + edge * edge));
            }
        }
        bytes
    }

    /// `[rows, dim / 2]`, flat: half of a head's pairs turn with the patch's row, half with its column.
    pub fn angles(&self, theta: f32, dim: usize) -> Vec<f32> {
        let frequencies: Vec<f32> = crate::decoder::frequencies(theta, dim / 2).collect();
        let turn = |&place: &usize| frequencies.iter().map(move |frequency| place as f32 * frequency);
        self.patches.iter().flatten().flat_map(turn).collect()
    }

    /// Bilinear interpolation in a table of `side` by `side` entries whose corners are the image's:
    /// for each neighbour that counts, every row's entry and its weight.
    pub fn neighbours(&self, side: usize) -> Vec<(Vec<u32>, Vec<f32>)> {
        let along = |place: usize, length: usize, step: usize| {
            let exact = (place * (side - 1)) as f32 / (length - 1).max(1) as f32;
            ((exact as usize + step).min(side - 1), 1.0 - (exact.fract() - step as f32).abs())
        };
        let neighbour = |steps: [usize; 2]| -> (Vec<u32>, Vec<f32>) {
            let weigh = |patch: &[usize; 2]| {
                let [(row, down), (column, across)] =
                    [0, 1].map(|axis| along(patch[axis], self.size[axis], steps[axis]));
                ((row * side + column) as u32, down * across)
            };
            self.patches.iter().map(weigh).unzip()
        };
        let counts = |(_, weights): &(_, Vec<f32>)| weights.iter().any(|&weight| weight > 0.0);
        cells(0..2, 0..2).map(neighbour).filter(counts).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_are_runs_and_those_at_the_edge_are_smaller() {
        let grid = Grid::new([3, 3], 2, 2);
        assert_eq!(grid.places(), [0, 1, 4, 2, 3, 5, 6, 7, 8]);
        assert_eq!(grid.patches[4..8], [[0, 2], [0, 3], [1, 2], [1, 3]]);
        let mut windows = grid.windows;
        windows.dedup();
        assert_eq!(windows, [0..16, 16..24, 24..32, 32..36]);
    }

    #[test]
    fn a_table_of_the_image_s_own_size_is_only_looked_up() {
        let grid = Grid::new([2, 2], 1, 2);
        assert_eq!(grid.neighbours(2), [(vec![0, 1, 2, 3], vec![1.0; 4])]);
    }
}
