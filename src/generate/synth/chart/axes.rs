//! Charts with a value axis: bars and lines.

use super::Chart;
use crate::generate::synth::canvas::{Anchor, Canvas, Point, SIZE};

const TICKS: u32 = 5;
const TICK_SIZE: f64 = 18.0;
/// Bars lie down where their names would otherwise be smaller than this.
const SMALLEST_NAME: f64 = 16.0;
const TOP: f64 = 96.0;
const BOTTOM: f64 = SIZE - 50.0;
const LEFT: f64 = 56.0;
const RIGHT: f64 = SIZE - 12.0;

/// Maps a place among the entries and a value to a point.
struct Frame {
    horizontal: bool,
    /// Where the first entry's band starts, and each band's width.
    start: f64,
    band: f64,
    /// Where the value 0 lies, and the pixels that one unit adds.
    zero: f64,
    unit: f64,
    name_size: f64,
    value_size: f64,
}

impl Frame {
    fn upright(chart: &Chart) -> Self {
        let look = &chart.look;
        let band = (RIGHT - LEFT) / chart.entries.len() as f64;
        Self {
            horizontal: false,
            start: LEFT,
            band,
            zero: BOTTOM,
            unit: (TOP - BOTTOM) / f64::from(chart.scale),
            name_size: look.font.fit(chart.names(), band - 5.0, look.text_size),
            value_size: look.font.fit(chart.values(), band - 8.0, look.text_size),
        }
    }

    fn lying(chart: &Chart) -> Self {
        let look = &chart.look;
        let (start, name_size) = (68.0, look.font.fit(chart.names(), 140.0, look.text_size));
        let zero = look.font.width(chart.names()) * name_size + 26.0;
        let end = RIGHT - look.font.width(chart.values()) * look.text_size - 4.0;
        Self {
            horizontal: true,
            start,
            band: (BOTTOM - start) / chart.entries.len() as f64,
            zero,
            unit: (end - zero) / f64::from(chart.scale),
            name_size,
            value_size: look.text_size,
        }
    }

    /// Entry `i` has the places from `i` to `i + 1`.
    fn point(&self, place: f64, value: f64) -> Point {
        let (along, across) = (self.start + place * self.band, self.zero + value * self.unit);
        if self.horizontal { (across, along) } else { (along, across) }
    }

    /// The grid, the value axis and the entries' names.
    fn draw(&self, canvas: &mut Canvas, chart: &Chart) {
        let (theme, end) = (chart.look.theme, chart.entries.len() as f64);
        let left_of = |(x, y): Point| ((x - 8.0, y), Anchor::End);
        let below = |(x, y): Point| ((x, y + 23.0), Anchor::Middle);
        for tick in 0..=TICKS {
            let value = f64::from(chart.scale * tick / TICKS);
            let (first, last) = (self.point(0.0, value), self.point(end, value));
            if chart.look.grid {
                canvas.line(first, last, 1.5, theme.grid);
            }
            let (point, anchor) = if self.horizontal { below(last) } else { left_of(first) };
            canvas.text(&value.to_string(), point, anchor, TICK_SIZE, theme.ink);
        }
        let corner = if self.horizontal { end } else { 0.0 };
        canvas.line(self.point(0.0, 0.0), self.point(end, 0.0), 2.0, theme.ink);
        canvas.line(self.point(corner, 0.0), self.point(corner, chart.scale.into()), 2.0, theme.ink);
        for (index, name) in chart.names().enumerate() {
            let foot = self.point(index as f64 + 0.5, 0.0);
            let (point, anchor) = if self.horizontal { left_of(foot) } else { below(foot) };
            canvas.text(name, point, anchor, self.name_size, theme.ink);
        }
    }
}

pub fn bars(canvas: &mut Canvas, chart: &Chart) {
    let (look, upright) = (&chart.look, Frame::upright(chart));
    let frame =
        if look.horizontal || upright.name_size < SMALLEST_NAME { Frame::lying(chart) } else { upright };
    frame.draw(canvas, chart);
    for (index, entry) in chart.entries.iter().enumerate() {
        let (middle, half) = (index as f64 + 0.5, look.thickness / 2.0);
        let fill = look.palette[if look.one_colour { 0 } else { index }];
        canvas.rectangle(frame.point(middle - half, 0.0), frame.point(middle + half, entry.value), fill);
        if look.labelled {
            let (x, y) = frame.point(middle, entry.value);
            let (point, anchor) = if frame.horizontal {
                ((x + 6.0, y), Anchor::Start)
            } else {
                ((x, y - 16.0), Anchor::Middle)
            };
            canvas.text(&entry.shown, point, anchor, frame.value_size, look.theme.ink);
        }
    }
}

pub fn line(canvas: &mut Canvas, chart: &Chart) {
    let (look, frame) = (&chart.look, Frame::upright(chart));
    frame.draw(canvas, chart);
    let points: Vec<Point> = chart
        .entries
        .iter()
        .enumerate()
        .map(|(index, entry)| frame.point(index as f64 + 0.5, entry.value))
        .collect();
    for ends in points.windows(2) {
        canvas.line(ends[0], ends[1], 4.0, look.palette[0]);
    }
    for (index, (&(x, y), value)) in points.iter().zip(chart.values()).enumerate() {
        canvas.dot((x, y), 7.0, look.palette[0]);
        if look.labelled {
            // The label goes on the side that the line bends away from, over a patch that hides it.
            let neighbours = &points[index.saturating_sub(1)..points.len().min(index + 2)];
            let in_valley = neighbours.iter().map(|point| y - point.1).sum::<f64>() > 0.0;
            let y = if in_valley && y < BOTTOM - 40.0 { y + 22.0 } else { y - 22.0 };
            let (across, down) = (look.font.width([value]) * frame.value_size / 2.0, frame.value_size * 0.45);
            canvas.rectangle((x - across, y - down), (x + across, y + down), look.theme.background);
            canvas.text(value, (x, y), Anchor::Middle, frame.value_size, look.theme.ink);
        }
    }
}
