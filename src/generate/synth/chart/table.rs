//! Tables with several columns of numbers.

use rand::prelude::*;

use super::look::Look;
use super::topic::{self, Topic};
use super::{Category, Level, titled};
use crate::generate::synth::area::Area;
use crate::generate::synth::canvas::{Anchor, Canvas};
use crate::generate::synth::claims::{pick, some_of};
use crate::generate::synth::{Difficulty, Scene};

const TITLES: [&str; 4] = ["Figures by", "Overview by", "Report per", "Results for each"];
const TALLEST_ROW: f64 = 76.0;
const PADDING: f64 = 10.0;

/// What sets the rows apart.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ruling {
    Stripes,
    Lines,
    Grid,
}

/// A table with `claims` claims, each in another category and about any column.
pub fn scene(difficulty: Difficulty, claims: usize, rng: &mut impl Rng) -> Scene {
    let (level, over_time) = (Level::of(difficulty), rng.random_bool(0.25));
    let rows = rng.random_range(level.items.clone());
    let topic = Topic::choose(over_time, rows, rng);
    let mut columns = Vec::new();
    for (heading, measure) in some_of(&Vec::from_iter(topic.measures), difficulty.select([2, 3, 3]), rng) {
        let scale = level.scale(rng);
        columns.push((heading.as_str(), topic.series(measure, level.values(rows, 2, scale, rng))));
    }
    let [opening] = pick(&TITLES, rng);
    let (title, cells) = (format!("{opening} {}", topic.item), topic.cells(&columns));
    let [ruling] = pick(&[Ruling::Stripes, Ruling::Lines, Ruling::Grid], rng);
    let picture = draw(&title, &cells, &Look::choose(true, rng), *ruling);
    let claims = Category::choose(claims, over_time, rng).into_iter().map(|category| {
        let [(_, series)] = pick(&columns, rng);
        category.claim(series, &topic, &level, rng)
    });
    Scene { claims: claims.collect(), picture, text: topic::as_text(&title, &cells) }
}

fn draw(title: &str, cells: &[Vec<String>], look: &Look, ruling: Ruling) -> Canvas {
    let (mut canvas, theme, columns) = (titled(title, look), look.theme, cells[0].len());
    let (_, room) = Area::PICTURE.inset(12.0).split_top(56.0);
    let (table, _) = room.split_top(room.height.min(TALLEST_ROW * cells.len() as f64));
    let text_room = table.width / columns as f64 - 1.5 * PADDING;
    let header_size = look.font.fit(&cells[0], text_room, look.text_size);
    let body_size = look.font.fit(cells[1..].iter().flatten(), text_room, look.text_size);
    for (number, (row, band)) in cells.iter().zip(table.grid(1, cells.len(), 0.0)).enumerate() {
        let (size, ink) = if number == 0 { (header_size, "#000000") } else { (body_size, theme.ink) };
        if number == 0 {
            canvas.rectangle(band.at(0.0, 0.0), band.at(1.0, 1.0), look.palette[0]);
        } else if ruling != Ruling::Stripes {
            canvas.line(band.at(0.0, 1.0), band.at(1.0, 1.0), 1.5, theme.ink);
        } else if number.is_multiple_of(2) {
            canvas.rectangle(band.at(0.0, 0.0), band.at(1.0, 1.0), theme.grid);
        }
        for (column, (text, cell)) in row.iter().zip(band.grid(columns, 1, 0.0)).enumerate() {
            if ruling == Ruling::Grid {
                canvas.card(cell, 0.0, "none", theme.ink);
            }
            let (across, anchor) = match column {
                0 => (0.0, Anchor::Start),
                _ if look.centred_title => (0.5, Anchor::Middle),
                _ => (1.0, Anchor::End),
            };
            canvas.text(text, cell.inset(PADDING).at(across, 0.5), anchor, size, ink);
        }
    }
    canvas
}
