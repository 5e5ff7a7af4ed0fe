//! Time: four frames of a cupboard, in which things appear or disappear one by one.

use rand::prelude::*;

use super::{Order, PROPS, Script, Stage};
use crate::generate::pairs::claim::{Claim, Family};
use crate::generate::pairs::series::Series;
use crate::generate::synth::claims::{distinct, pick, some_of};

const FRAMES: usize = 4;

pub fn play(stage: &mut Stage, order: Order, rng: &mut impl Rng) -> Script {
    let (columns, rows) = order.difficulty.select([(2, 2), (3, 2), (3, 3)]);
    let (things, arriving) = (some_of(&PROPS, columns * rows, rng), rng.random());
    // One thing changes in each frame after the first; the others are there throughout.
    let changes: Vec<(&str, usize)> = some_of(&things, FRAMES - 1, rng).into_iter().zip(2..).collect();

    let mut facts =
        vec!["Frames in the order of time, each with the things that are on the shelves.".to_owned()];
    let panels = stage.tiles(FRAMES);
    for (room, frame) in stage.number("Frame", &panels).into_iter().zip(1..) {
        let is_there = |thing: &&str| {
            let change = changes.iter().find(|(changing, _)| changing == thing);
            change.is_none_or(|&(_, from)| (frame >= from) == arriving)
        };
        let places: Vec<_> = things.iter().map(|&thing| Some(thing).filter(is_there)).collect();
        stage.shelves(room.inset(6.0), rows, &places);
        facts.push(format!("Frame {frame}: {}.", Vec::from_iter(places.into_iter().flatten()).join(", ")));
    }

    let (change, changed) = if arriving { ("appear", "present") } else { ("disappear", "missing") };
    let moments = Series::matching(changes.iter().map(|&(thing, frame)| (thing, format!("frame {frame}"))));
    let claims = distinct(order.claims, || {
        let claim = if rng.random() {
            moments.lookup(rng)?.reworded(Family::ChangesIn)
        } else {
            let [a, b] = pick(&changes, rng);
            Claim::new(Family::Earlier, a.1 < b.1).with("a", a.0).with("b", b.0)
        };
        Some(claim.with("change", change).with("changed", changed))
    });
    Script { facts, claims }
}
