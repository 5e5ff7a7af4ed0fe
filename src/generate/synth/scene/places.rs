//! Spatial relations: things on shelves, and things spread over a field.

use rand::prelude::*;

use super::{Order, PROPS, Script, Stage};
use crate::generate::pairs::claim::{Claim, Family};
use crate::generate::synth::claims::{distinct, pick, some_of};

/// On the field's scale of 0 to 100: the least distance between two things along one axis at least,
/// which is more than their size.
const ELBOW_ROOM: u32 = 20;
const FIELD_ICON: f64 = 74.0;

#[derive(Clone, Copy)]
struct Placed {
    name: &'static str,
    across: u32,
    down: u32,
}

impl Placed {
    fn claim(self, family: Family, holds: bool, other: Self) -> Claim {
        let claim = Claim::new(family, holds).with("a", self.name).with("b", other.name);
        claim.filed_under(Family::Nearer.category())
    }

    /// Left of or above `other`, where they are at least `clear` apart that way.
    fn direction(self, other: Self, clear: u32, rng: &mut impl Rng) -> Option<Claim> {
        let (family, own, others) = if rng.random() {
            (Family::LeftOf, self.across, other.across)
        } else {
            (Family::Above, self.down, other.down)
        };
        (own.abs_diff(others) >= clear).then(|| self.claim(family, own < others, other))
    }

    fn squared_distance(self, other: Self) -> f64 {
        (self.across.abs_diff(other.across).pow(2) + self.down.abs_diff(other.down).pow(2)).into()
    }
}

pub fn shelves(stage: &mut Stage, order: Order, rng: &mut impl Rng) -> Script {
    let (columns, rows) = order.difficulty.select([(3, 2), (3, 3), (4, 4)]);
    let names = some_of(&PROPS, columns * rows, rng);
    let cupboard = stage.tiles(1)[0].inset(14.0);
    stage.shelves(cupboard, rows, &Vec::from_iter(names.iter().copied().map(Some)));

    let place =
        |(index, &name)| Placed { name, across: (index % columns) as u32, down: (index / columns) as u32 };
    let things: Vec<_> = names.iter().enumerate().map(place).collect();
    let claims = distinct(order.claims, || {
        let [&a, &b] = pick(&things, rng);
        if rng.random_bool(0.75) {
            return a.direction(b, 1, rng);
        }
        // Most things are on different shelves, so the answer is drawn first.
        let holds = rng.random();
        let fitting = things.iter().filter(|b| b.name != a.name && (b.down == a.down) == holds);
        Some(a.claim(Family::SameShelf, holds, *fitting.choose(rng)?))
    });
    let mut facts =
        vec!["Shelves from the top down, each from left to right. The things line up in columns.".to_owned()];
    facts.extend(
        names.chunks(columns).zip(1..).map(|(row, number)| format!("Shelf {number}: {}.", row.join(", "))),
    );
    Script { facts, claims }
}

pub fn field(stage: &mut Stage, order: Order, rng: &mut impl Rng) -> Script {
    // The last is how many times as far the farther thing must be.
    let (count, ratio) = order.difficulty.select([(4, 2.0), (6, 1.6), (8, 1.3)]);
    let mut things: Vec<Placed> = Vec::new();
    for name in some_of(&PROPS, count, rng) {
        let spots = std::iter::repeat_with(|| Placed {
            name,
            across: rng.random_range(0..=100),
            down: rng.random_range(0..=100),
        });
        let is_apart =
            |a: &Placed, b: &Placed| a.across.abs_diff(b.across).max(a.down.abs_diff(b.down)) >= ELBOW_ROOM;
        let free = spots.into_iter().find(|spot| things.iter().all(|thing| is_apart(spot, thing)));
        things.extend(free);
    }
    let ground = stage.tiles(1)[0].inset(0.7 * FIELD_ICON);
    let mut facts = vec![
        "Positions in the picture, with x from the left and y from the top, both from 0 to 100.".to_owned(),
    ];
    for Placed { name, across, down } in &things {
        stage.canvas.icon(name, ground.at(f64::from(*across) / 100.0, f64::from(*down) / 100.0), FIELD_ICON);
        facts.push(format!("The {name} is at x={across}, y={down}."));
    }
    let claims = distinct(order.claims, || {
        let [&a, &b, &anchor] = pick(&things, rng);
        if rng.random_bool(0.25) {
            return a.direction(b, ELBOW_ROOM, rng);
        }
        let (to_a, to_b) = (anchor.squared_distance(a), anchor.squared_distance(b));
        let is_clear = to_a.max(to_b) >= ratio * ratio * to_a.min(to_b);
        is_clear.then(|| a.claim(Family::Nearer, to_a < to_b, b).with("anchor", anchor.name))
    });
    Script { facts, claims }
}
