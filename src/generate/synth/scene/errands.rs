//! Intent: animals that each walk toward one end of a path.

use rand::prelude::*;

use super::{Order, PROPS, Script, Stage};
use crate::generate::pairs::claim::{Claim, Family};
use crate::generate::synth::claims::some_of;

const ANIMALS: [&str; 7] = ["dog", "cat", "horse", "cow", "pig", "camel", "elephant"];
const FOOTPRINTS: u32 = 3;
/// Between footprints, in pixels.
const STRIDE: f64 = 23.0;

pub fn play(stage: &mut Stage, order: Order, rng: &mut impl Rng) -> Script {
    // Where an animal is says nothing about its goal. Off the middle, it is often nearer the other end.
    let (count, furthest) = order.difficulty.select([(4, 0), (5, 7), (6, 11)]);
    let (animals, goals) = (some_of(&ANIMALS, count, rng), some_of(&PROPS, 2 * count, rng));
    let mut facts =
        vec!["Each animal has its own path, with places from 0 (left) to 100 (right).".to_owned()];
    let mut claims = Vec::new();
    for ((animal, ends), path) in animals.into_iter().zip(goals.chunks(2)).zip(stage.strips(count)) {
        let (faces_left, place): (bool, i32) = (rng.random(), 50 + rng.random_range(-furthest..=furthest));
        let (size, (x, y)) = (0.9 * path.height, path.at(f64::from(place) / 100.0, 0.48));
        stage.canvas.icon(ends[0], path.at(0.085, 0.5), 0.7 * size);
        stage.canvas.icon(ends[1], path.at(0.915, 0.5), 0.7 * size);
        stage.canvas.mirrored_if(!faces_left, x, |canvas| {
            canvas.icon(animal, (x, y), size);
            for step in 0..FOOTPRINTS {
                let print = (
                    x + 0.62 * size + f64::from(step) * STRIDE,
                    y + size * (0.36 - 0.12 * f64::from(step % 2)),
                );
                canvas.turned(-90.0, print, |canvas| canvas.tinted_icon("paw", print, 18.0, "#8a7a68"));
            }
        });
        let (ahead, behind) = if faces_left { ("left", "right") } else { ("right", "left") };
        facts.push(format!(
            "The {animal} is at {place}, between the {} at 0 and the {} at 100. It faces {ahead}, and its tracks lie to its {behind}.",
            ends[0], ends[1]
        ));
        claims.push(
            Claim::new(Family::HeadingFor, faces_left)
                .with("who", animal)
                .with("a", ends[0])
                .with("b", ends[1]),
        );
    }
    Script { facts, claims: some_of(&claims, order.claims, rng) }
}
