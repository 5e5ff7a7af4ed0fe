//! Everything about a chart that changes no answer.

use rand::prelude::*;

use crate::generate::synth::canvas::Font;

#[derive(Clone, Copy)]
pub struct Theme {
    pub background: &'static str,
    pub ink: &'static str,
    pub grid: &'static str,
}

const THEMES: [Theme; 5] = [
    Theme { background: "#ffffff", ink: "#000000", grid: "#d9d9d9" },
    Theme { background: "#ffffff", ink: "#26303b", grid: "#dde3ea" },
    Theme { background: "#fbf6ea", ink: "#33291c", grid: "#e0d7c2" },
    Theme { background: "#eaeef4", ink: "#14213d", grid: "#ffffff" },
    Theme { background: "#1d222b", ink: "#f4f4f4", grid: "#454d5a" },
];

/// Black text is readable on all of these, and all stand out on every theme.
const PALETTES: [[&str; 9]; 3] = [
    ["#5b9bd5", "#f28e2b", "#e8696b", "#62bdb5", "#6cb860", "#e3bd35", "#bb86ad", "#f792a0", "#b08d78"],
    ["#3fa7f5", "#ff7a45", "#3cc46e", "#f5b800", "#b085f5", "#f56fb0", "#19c2c9", "#a3bd26", "#9aa5b1"],
    ["#7fa6c9", "#d9a066", "#8fb98b", "#d68585", "#a996c9", "#c4b55c", "#6fb3b0", "#cf92b8", "#a3a39b"],
];

pub struct Look {
    pub font: Font,
    pub theme: Theme,
    pub palette: [&'static str; 9],
    /// Whether bars share the palette's first colour.
    pub one_colour: bool,
    pub horizontal: bool,
    pub grid: bool,
    /// Whether each value is written beside its bar or point.
    pub labelled: bool,
    pub centred_title: bool,
    pub text_size: f64,
    /// A bar's share of its band.
    pub thickness: f64,
}

impl Look {
    pub fn choose(labelled: bool, rng: &mut impl Rng) -> Self {
        let mut palette = PALETTES[rng.random_range(0..PALETTES.len())];
        palette.shuffle(rng);
        Self {
            font: Font::choose(rng),
            theme: THEMES[rng.random_range(0..THEMES.len())],
            palette,
            one_colour: rng.random_bool(0.4),
            horizontal: rng.random_bool(0.25),
            grid: !labelled || rng.random(),
            labelled,
            centred_title: rng.random_bool(0.7),
            text_size: rng.random_range(22..=27).into(),
            thickness: rng.random_range(0.55..0.82),
        }
    }
}
