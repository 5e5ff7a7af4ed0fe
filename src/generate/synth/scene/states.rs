//! State: things that are open or closed, on or off, full or empty.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rand::prelude::*;
use serde::Deserialize;

use super::{Order, Script, Stage};
use crate::generate::pairs::claim::{Claim, Family};
use crate::generate::synth::claims::some_of;

static THINGS: LazyLock<BTreeMap<String, Thing>> =
    LazyLock::new(|| toml::from_str(include_str!("states.toml")).expect("the states file is valid"));

#[derive(Deserialize)]
struct Thing {
    states: [String; 2],
    sign: String,
}

pub fn play(stage: &mut Stage, order: Order, rng: &mut impl Rng) -> Script {
    let count = order.difficulty.select([4, 6, 9]);
    let (mut facts, mut claims) = (Vec::new(), Vec::new());
    for ((name, thing), panel) in
        some_of(&Vec::from_iter(&*THINGS), count, rng).into_iter().zip(stage.tiles(count))
    {
        let ([first, second], is_in_first) = (&thing.states, rng.random());
        let state = if is_in_first { first } else { second };
        let size = panel.shorter_side() * rng.random_range(0.72..0.88);
        stage.canvas.icon(&format!("{name} {state}"), panel.centre(), size);
        facts.push(format!("The {name} is {state}."));
        let claim = Claim::new(Family::InState, is_in_first).with("a", name).with("sign", &thing.sign);
        claims.push(claim.with("state", first).with("opposite", second));
    }
    Script { facts, claims: some_of(&claims, order.claims, rng) }
}
