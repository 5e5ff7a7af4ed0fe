//! Pie charts. Values are always written out, as a pie has no axis to read them from.

use super::Chart;
use crate::generate::synth::canvas::{Anchor, Canvas, Point, SIZE, on_circle};

const CENTRE: Point = (SIZE / 2.0, SIZE / 2.0 + 28.0);
/// The most room for a name beside the pie.
const NAME_ROOM: f64 = 108.0;
const NAME_DISTANCE: f64 = 14.0;
/// A name this near the middle is centred over or under the pie.
const CENTRED_WITHIN: f64 = 12.0;
/// How far out the values stand, as a share of the radius.
const VALUE_RING: f64 = 0.72;

pub fn draw(canvas: &mut Canvas, chart: &Chart) {
    let look = &chart.look;
    let name_size = look.font.fit(chart.names(), NAME_ROOM, look.text_size);
    let radius = SIZE / 2.0 - NAME_DISTANCE - 8.0 - look.font.width(chart.names()) * name_size;
    let total: f64 = chart.entries.iter().map(|entry| entry.value).sum();
    let thinnest = chart.entries.iter().map(|entry| entry.value / total).fold(1.0, f64::min);
    let value_room = thinnest * std::f64::consts::TAU * radius * VALUE_RING;
    let value_size = look.font.fit(chart.values(), value_room, look.text_size).max(14.0);

    let mut middles = Vec::new();
    let mut start = 0.0;
    for (entry, fill) in chart.entries.iter().zip(look.palette) {
        let end = start + entry.value / total;
        canvas.wedge(CENTRE, radius, [start, end], fill, look.theme.background);
        middles.push(f64::midpoint(start, end));
        start = end;
    }
    let mut places: Vec<Point> =
        middles.iter().map(|&turn| on_circle(CENTRE, radius + NAME_DISTANCE, turn)).collect();
    spread(&mut places, name_size * 1.25);
    for ((entry, turn), place) in chart.entries.iter().zip(middles).zip(places) {
        let inside = on_circle(CENTRE, radius * VALUE_RING, turn);
        canvas.text(&entry.shown, inside, Anchor::Middle, value_size, "#000000");
        let anchor = match place.0 - CENTRE.0 {
            across if across.abs() < CENTRED_WITHIN => Anchor::Middle,
            across if across > 0.0 => Anchor::Start,
            _ => Anchor::End,
        };
        canvas.text(&entry.name, place, anchor, name_size, look.theme.ink);
    }
}

/// Moves names that would touch, near the pie's top and bottom, outwards.
fn spread(places: &mut [Point], line_height: f64) {
    let height = |place: &Point| (place.1 - CENTRE.1).abs();
    let mut outwards: Vec<&mut Point> = places.iter_mut().collect();
    outwards.sort_by(|a, b| height(a).total_cmp(&height(b)));
    let mut settled: Vec<Point> = Vec::new();
    for place in outwards {
        for inner in &settled {
            let on_opposite_sides = [inner.0, place.0].iter().all(|x| (x - CENTRE.0).abs() >= CENTRED_WITHIN)
                && (inner.0 < CENTRE.0) != (place.0 < CENTRE.0);
            if !on_opposite_sides && (place.1 - inner.1).abs() < line_height {
                place.1 = inner.1 + line_height.copysign(place.1 - CENTRE.1);
            }
        }
        settled.push(*place);
    }
}
