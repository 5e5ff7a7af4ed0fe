//! Action: people, told apart by their shirts, who each do something else.

use rand::prelude::*;

use super::{Order, Script, Stage};
use crate::generate::pairs::claim::Family;
use crate::generate::pairs::series::Series;
use crate::generate::synth::claims::{distinct, some_of};
use crate::generate::synth::colour::COLOURS;

const ACTIONS: [&str; 8] = [
    "running",
    "sitting on a chair",
    "lying down",
    "waving",
    "kicking a ball",
    "lifting weights",
    "doing a handstand",
    "riding a bicycle",
];

pub fn play(stage: &mut Stage, order: Order, rng: &mut impl Rng) -> Script {
    let count = order.difficulty.select([4, 5, 6]);
    let people: Vec<_> =
        some_of(&COLOURS, count, rng).into_iter().zip(some_of(&ACTIONS, count, rng)).collect();
    for ((shirt, action), panel) in people.iter().zip(stage.tiles(count)) {
        let (size, (x, y)) = (panel.shorter_side() * rng.random_range(0.84..0.94), panel.centre());
        let ground = y + 0.48 * size;
        stage.canvas.line((x - size / 2.0, ground), (x + size / 2.0, ground), 4.0, stage.backdrop.edge);
        stage
            .canvas
            .mirrored_if(rng.random(), x, |canvas| canvas.tinted_icon(action, (x, y), size, shirt.paint));
    }
    let doings = Series::matching(people.iter().map(|&(shirt, action)| (shirt.name, action)));
    let facts =
        people.iter().map(|(shirt, action)| format!("Someone in a {} shirt is {action}.", shirt.name));
    Script {
        facts: facts.collect(),
        claims: distinct(order.claims, || Some(doings.lookup(rng)?.reworded(Family::Doing))),
    }
}
