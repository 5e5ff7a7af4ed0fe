//! Drawn scenes in ConVLM's six categories.
//!
//! Who does what, and what stands where, is a fresh draw in every scene. So only a view can answer
//! a question, however well the world is known.

mod arrivals;
mod counting;
mod errands;
mod objects;
mod people;
mod places;
mod race;
mod stage;
mod states;
mod switches;
mod tower;

use clap::ValueEnum;
use rand::prelude::*;
use serde::Serialize;

use self::stage::Stage;
use super::claims::pick;
use super::{Difficulty, Scene};
use crate::generate::pairs::claim::Claim;

/// Things with a one-word name that nothing else in a scene could be called.
const PROPS: [&str; 18] = [
    "apple", "banana", "carrot", "mushroom", "cactus", "cake", "gift", "bell", "trophy", "teapot", "crown",
    "drum", "hat", "clock", "key", "camera", "ball", "basket",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Category {
    /// Action and state
    Action,
    /// Complex counting
    Counting,
    /// Spatial relations
    Spatial,
    /// Cause and intent
    Causal,
    /// What things are for, and what they weigh
    Commonsense,
    /// Temporal perception
    Temporal,
}

/// What a scene shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Setting {
    People,
    States,
    Scatter,
    Boxes,
    Shelves,
    Field,
    Tower,
    Switches,
    Errands,
    Uses,
    Weights,
    Race,
    Arrivals,
}

/// What a scene is made to.
#[derive(Clone, Copy)]
struct Order {
    difficulty: Difficulty,
    /// How many claims, each about something else. Every setting has at least four.
    claims: usize,
}

/// All of a scene but its picture, which is on the [`Stage`].
struct Script {
    /// The text view, line by line.
    facts: Vec<String>,
    claims: Vec<Claim>,
}

impl Category {
    pub fn setting(self, rng: &mut impl Rng) -> Setting {
        let settings: &[Setting] = match self {
            Self::Action => &[Setting::People, Setting::States],
            Self::Counting => &[Setting::Scatter, Setting::Boxes],
            Self::Spatial => &[Setting::Shelves, Setting::Field],
            Self::Causal => &[Setting::Tower, Setting::Switches, Setting::Errands],
            Self::Commonsense => &[Setting::Uses, Setting::Weights],
            Self::Temporal => &[Setting::Race, Setting::Arrivals],
        };
        let [setting] = pick(settings, rng);
        *setting
    }
}

pub fn scene(setting: Setting, difficulty: Difficulty, claims: usize, rng: &mut impl Rng) -> Scene {
    let play = match setting {
        Setting::People => people::play,
        Setting::States => states::play,
        Setting::Scatter => counting::scatter,
        Setting::Boxes => counting::boxes,
        Setting::Shelves => places::shelves,
        Setting::Field => places::field,
        Setting::Tower => tower::play,
        Setting::Switches => switches::play,
        Setting::Errands => errands::play,
        Setting::Uses => objects::uses,
        Setting::Weights => objects::weights,
        Setting::Race => race::play,
        Setting::Arrivals => arrivals::play,
    };
    let mut stage = Stage::choose(rng);
    let Script { facts, claims } = play(&mut stage, Order { difficulty, claims }, rng);
    Scene { picture: stage.canvas, text: facts.join("\n"), claims }
}
