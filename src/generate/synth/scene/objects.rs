//! Commonsense: what things in numbered boxes are for, and what they really weigh. Neither view
//! says so, and no question names a thing.

use rand::prelude::*;

use super::{Order, Script, Stage};
use crate::generate::pairs::claim::Family;
use crate::generate::pairs::series::{Entry, Series};
use crate::generate::synth::claims::{distinct, pick, some_of};

/// No thing here would do for another's use.
const USES: [(&str, &str); 14] = [
    ("clock", "tell the time"),
    ("scissors", "cut paper"),
    ("key", "unlock a door"),
    ("hammer", "drive in a nail"),
    ("pencil", "write a note"),
    ("guitar", "play a tune"),
    ("camera", "take a photo"),
    ("broom", "sweep the floor"),
    ("hamburger", "have lunch"),
    ("bicycle", "ride to work"),
    ("toothbrush", "clean your teeth"),
    ("flashlight", "see in the dark"),
    ("bed", "sleep in comfort"),
    ("fire extinguisher", "put out a blaze"),
];

/// From light to heavy. Each class weighs several times as much as the one before.
const WEIGHT_CLASSES: [&[&str]; 7] = [
    &["ant", "butterfly"],
    &["key", "pencil", "strawberry"],
    &["pineapple", "hammer", "teapot"],
    &["bicycle", "dog"],
    &["horse", "cow", "camel"],
    &["bus", "elephant"],
    &["ship"],
];

pub fn uses(stage: &mut Stage, order: Order, rng: &mut impl Rng) -> Script {
    let (things, uses): (Vec<_>, Vec<_>) =
        some_of(&USES, order.difficulty.select([4, 5, 6]), rng).into_iter().unzip();
    let facts = display(stage, &things, rng);
    let series = Series::matching(box_names().zip(uses));
    Script { facts, claims: distinct(order.claims, || Some(series.lookup(rng)?.reworded(Family::UsedTo))) }
}

pub fn weights(stage: &mut Stage, order: Order, rng: &mut impl Rng) -> Script {
    let classes: &[u32] = order.difficulty.select([&[0, 2, 4, 6], &[0, 1, 3, 4, 6], &[0, 1, 2, 3, 4, 5, 6]]);
    let classes = some_of(classes, order.difficulty.select([4, 5, 6]), rng);
    let things: Vec<_> =
        classes.iter().map(|&class| *pick::<_, 1>(WEIGHT_CLASSES[class as usize], rng)[0]).collect();
    let facts = display(stage, &things, rng);
    let series = Series::unnamed(box_names().zip(classes).map(|(name, class)| Entry::whole(name, class)));
    let mut ends = some_of(&[(1.0, "heaviest", "heavier"), (-1.0, "lightest", "lighter")], 2, rng);
    let claims = distinct(order.claims, || {
        if rng.random_bool(0.6) {
            return Some(series.comparison(rng)?.reworded(Family::Heavier));
        }
        let (sign, extreme, beyond) = ends.pop()?;
        Some(
            series
                .furthest(sign, rng)?
                .reworded(Family::Heaviest)
                .with("extreme", extreme)
                .with("beyond", beyond),
        )
    });
    Script { facts, claims }
}

fn box_names() -> impl Iterator<Item = String> {
    (1..).map(|number: u32| format!("box {number}"))
}

/// Draws each thing in a box, at a size that says nothing, and returns the text view.
fn display(stage: &mut Stage, things: &[&str], rng: &mut impl Rng) -> Vec<String> {
    let panels = stage.tiles(things.len());
    for (thing, room) in things.iter().zip(stage.number("Box", &panels)) {
        stage.canvas.icon(thing, room.centre(), room.shorter_side() * rng.random_range(0.68..0.9));
    }
    things.iter().zip(1..).map(|(thing, number)| format!("Box {number} shows: {thing}.")).collect()
}
