//! Counting: groups that only two properties together single out.

use std::iter::repeat_n;
use std::ops::RangeInclusive;

use rand::prelude::*;

use super::stage::GAP;
use super::{Order, Script, Stage};
use crate::generate::pairs::claim::{Claim, Counted, Family};
use crate::generate::synth::area::Area;
use crate::generate::synth::canvas::{Canvas, Point};
use crate::generate::synth::claims::{count_claim, distinct, pick, some_of};
use crate::generate::synth::colour::COLOURS;

const SHAPES: [&str; 8] = ["star", "heart", "car", "moon", "triangle", "square", "airplane", "balloon"];
const FOODS: [(&str, &str); 6] = [
    ("apple", "apples"),
    ("pineapple", "pineapples"),
    ("pear", "pears"),
    ("carrot", "carrots"),
    ("strawberry", "strawberries"),
    ("mushroom", "mushrooms"),
];

struct Group {
    one: String,
    many: String,
    /// The box that it lies in, if any.
    container: Option<String>,
    count: usize,
}

impl Group {
    fn name(&self) -> String {
        self.container.as_ref().map_or(self.many.clone(), |container| format!("{} in {container}", self.many))
    }
}

/// Shapes of two kinds in several colours, strewn over the picture.
pub fn scatter(stage: &mut Stage, order: Order, rng: &mut impl Rng) -> Script {
    let (colours, sizes, side) = order.difficulty.select([(2, 1..=3, 4), (2, 1..=5, 5), (3, 1..=5, 6)]);
    let (shapes, colours) = (some_of(&SHAPES, 2, rng), some_of(&COLOURS, colours, rng));
    let (mut groups, mut places) = (Vec::new(), Vec::new());
    for (shape, colour) in shapes.iter().flat_map(|shape| colours.iter().map(move |colour| (shape, colour))) {
        let (one, count) = (format!("{} {shape}", colour.name), rng.random_range(sizes.clone()));
        places.extend(repeat_n(Some((shape, colour)), count));
        groups.push(Group { many: format!("{one}s"), one, container: None, count });
    }
    places.resize(side * side, None);
    places.shuffle(rng);

    let cells = stage.tiles(1)[0].inset(GAP).grid(side, side, 0.0);
    let mut seen = Vec::new();
    for ((shape, colour), cell) in
        places.into_iter().zip(cells).filter_map(|(place, cell)| Some((place?, cell)))
    {
        let (centre, size) = (jostled(cell, rng), cell.width * rng.random_range(0.68..0.84));
        let draw = |canvas: &mut _| Canvas::tinted_icon(canvas, shape, centre, size, colour.paint);
        stage.canvas.turned(rng.random_range(-18.0..18.0), centre, draw);
        seen.push(format!("{} {shape}", colour.name));
    }
    let facts = vec![format!("The picture shows, in reading order: {}.", seen.join(", "))];
    Script { facts, claims: claims(&groups, &sizes, order, rng) }
}

/// Coloured boxes that each hold two kinds of food.
pub fn boxes(stage: &mut Stage, order: Order, rng: &mut impl Rng) -> Script {
    let (count, sizes) = order.difficulty.select([(2, 1..=3), (3, 1..=4), (4, 1..=5)]);
    let (columns, rows) = order.difficulty.select([(3, 2), (5, 2), (4, 3)]);
    let whole = Area::PICTURE.inset(GAP);
    let areas = if count < 4 { whole.grid(1, count, GAP) } else { whole.tiles(count, GAP) };
    let foods = some_of(&FOODS, 2, rng);
    let (mut groups, mut facts) = (Vec::new(), Vec::new());
    for (colour, area) in some_of(&COLOURS, count, rng).into_iter().zip(areas) {
        stage.canvas.card(area, 14.0, colour.paint, colour.paint);
        stage.panel(area.inset(10.0));
        let mut places = Vec::new();
        for &(one, many) in &foods {
            let (count, container) =
                (rng.random_range(sizes.clone()), Some(format!("the {} box", colour.name)));
            places.extend(repeat_n(Some(one), count));
            groups.push(Group { one: one.to_owned(), many: many.to_owned(), container, count });
        }
        places.resize(columns * rows, None);
        places.shuffle(rng);
        for (place, cell) in places.iter().zip(area.inset(14.0).grid(columns, rows, 0.0)) {
            if let Some(food) = place {
                stage.canvas.icon(food, jostled(cell, rng), 0.86 * cell.shorter_side());
            }
        }
        let held: Vec<_> = places.into_iter().flatten().collect();
        facts.push(format!("The {} box holds: {}.", colour.name, held.join(", ")));
    }
    Script { facts, claims: claims(&groups, &sizes, order, rng) }
}

/// Near the middle of `cell`, so that things neither line up nor touch.
fn jostled(cell: Area, rng: &mut impl Rng) -> Point {
    cell.at(rng.random_range(0.43..0.57), rng.random_range(0.44..0.56))
}

/// Counts and comparisons of `groups`, whose counts are evenly drawn from `sizes`.
fn claims(groups: &[Group], sizes: &RangeInclusive<usize>, order: Order, rng: &mut impl Rng) -> Vec<Claim> {
    distinct(order.claims, || {
        let [a, b] = pick(groups, rng);
        if rng.random_bool(0.45) {
            let claim =
                Claim::new(Family::Outnumber, a.count > b.count).with("a", a.name()).with("b", b.name());
            return (a.count != b.count).then_some(claim);
        }
        let (place, verb) =
            a.container.as_deref().map_or(("the picture", "show"), |container| (container, "hold"));
        let claim = count_claim(&Counted { one: &a.one, many: &a.many, place }, a.count, sizes.clone(), rng);
        Some(claim.with("show", verb).filed_under(Family::Outnumber.category()))
    })
}
