//! What `data synth` can be asked for.

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use serde::Serialize;

use super::scene::Category;

const MAX_COUNT: usize = 10_000_000;
/// Every image has at least this many different things to ask about.
const MAX_PAIRS_PER_IMAGE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A bar chart
    Bar,
    /// A line chart
    Line,
    /// A pie chart
    Pie,
    /// A table with several columns of numbers
    Table,
    /// A shop's page, with its HTML as the text view
    Shop,
    /// A drawn scene or a sequence of frames, in one of six categories
    Scene,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Difficulty {
    /// Few things, far apart
    #[default]
    Easy,
    /// More things
    Medium,
    /// Many things, with small differences
    Hard,
}

impl Difficulty {
    /// This difficulty's value, of those for easy, medium and hard.
    pub(super) fn select<T>(self, [easy, medium, hard]: [T; 3]) -> T {
        match self {
            Self::Easy => easy,
            Self::Medium => medium,
            Self::Hard => hard,
        }
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct SynthOptions {
    /// How many images to draw
    #[arg(long, value_name = "N", default_value_t = Self::default().count,
        value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_COUNT as u64))]
    pub count: usize,
    /// The same seed gives the same bytes
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub seed: u64,
    /// What to draw; repeat it for several kinds [default: all]
    #[arg(long = "kind", value_name = "K", value_delimiter = ',')]
    pub kinds: Vec<Kind>,
    /// Which scenes to draw; without --kind, nothing else is drawn [default: all]
    #[arg(long = "category", value_name = "C", value_delimiter = ',')]
    pub categories: Vec<Category>,
    /// How much each image shows
    #[arg(long, value_enum, default_value_t)]
    pub difficulty: Difficulty,
    /// Records per image, each about something else (1 to 4)
    #[arg(long, value_name = "N", default_value_t = Self::default().pairs_per_image)]
    pub pairs_per_image: usize,
}

impl Default for SynthOptions {
    fn default() -> Self {
        Self {
            count: 200,
            seed: 0,
            kinds: Vec::new(),
            categories: Vec::new(),
            difficulty: Difficulty::default(),
            pairs_per_image: 2,
        }
    }
}

/// What one image is of: a kind, and for a scene its category.
#[derive(Clone, Copy, Debug)]
pub(super) struct Subject {
    pub kind: Kind,
    pub category: Option<Category>,
}

impl SynthOptions {
    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            (1..=MAX_PAIRS_PER_IMAGE).contains(&self.pairs_per_image),
            "--pairs-per-image is {}, but each pair must be about something else; choose 1 to {MAX_PAIRS_PER_IMAGE}",
            self.pairs_per_image
        );
        ensure!(
            self.categories.is_empty() || self.kinds.is_empty() || self.kinds.contains(&Kind::Scene),
            "--category chooses among scenes, but --kind leaves them out; add --kind scene"
        );
        Ok(())
    }

    /// The subjects that the images take in turn.
    pub(super) fn subjects(&self) -> Vec<Subject> {
        let only_scenes = self.kinds.is_empty() && !self.categories.is_empty();
        let subjects = wanted(if only_scenes { &[Kind::Scene] } else { &self.kinds }).flat_map(|kind| {
            let categories =
                if kind == Kind::Scene { wanted(&self.categories).map(Some).collect() } else { vec![None] };
            categories.into_iter().map(move |category| Subject { kind, category })
        });
        subjects.collect()
    }
}

/// The `named` values or else all, once each and in an order that the command line cannot change.
fn wanted<T: ValueEnum + Copy + PartialEq>(named: &[T]) -> impl Iterator<Item = T> {
    T::value_variants().iter().copied().filter(|value| named.is_empty() || named.contains(value))
}
