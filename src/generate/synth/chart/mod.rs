//! Bar, line and pie charts, and tables of the same numbers.

mod axes;
mod look;
mod pie;
pub mod table;
mod topic;

use std::ops::RangeInclusive;

use rand::prelude::*;

use self::look::Look;
use self::topic::Topic;
use super::canvas::{Anchor, Canvas, SIZE};
use super::claims::count_claim;
use super::{Difficulty, Scene};
use crate::generate::pairs::claim::{Claim, Counted};
use crate::generate::pairs::series::{Entry, Series};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Bar,
    Line,
    Pie,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Category {
    Comparison,
    Extremes,
    Lookup,
    Count,
    Trend,
}

/// What a difficulty means for a chart.
struct Level {
    items: RangeInclusive<usize>,
    /// The least difference between two values, in percent of the axis.
    gap: u32,
    /// The ends that the value axis may have.
    scales: &'static [u32],
    /// How often values are written out where no question needs them.
    labelled_share: f64,
}

impl Level {
    fn of(difficulty: Difficulty) -> Self {
        match difficulty {
            Difficulty::Easy => Self { items: 3..=5, gap: 12, scales: &[25, 50, 100], labelled_share: 0.75 },
            Difficulty::Medium => Self { items: 5..=7, gap: 8, scales: &[50, 100, 250], labelled_share: 0.5 },
            Difficulty::Hard => Self { items: 6..=9, gap: 5, scales: &[100, 250, 500], labelled_share: 0.25 },
        }
    }

    fn scale(&self, rng: &mut impl Rng) -> u32 {
        *self.scales.choose(rng).expect("every level has a scale")
    }

    /// `count` values from `least` up to but excluding `scale`, a gap apart, in random order.
    fn values(&self, count: usize, least: u32, scale: u32, rng: &mut impl Rng) -> Vec<u32> {
        let gap = (scale * self.gap).div_ceil(100);
        let room = scale - gap * (count as u32 - 1);
        let mut values: Vec<u32> = (0..count).map(|_| rng.random_range(least..room)).collect();
        values.sort_unstable();
        values.iter_mut().zip(0..).for_each(|(value, rank)| *value += rank * gap);
        values.shuffle(rng);
        values
    }
}

/// All that drawing needs.
struct Chart<'a> {
    entries: &'a [Entry],
    /// The end of the value axis.
    scale: u32,
    look: Look,
}

impl Category {
    /// `count` different ones, in random order.
    fn choose(count: usize, over_time: bool, rng: &mut impl Rng) -> Vec<Self> {
        let mut categories = vec![Self::Comparison, Self::Extremes, Self::Lookup, Self::Count];
        categories.extend(over_time.then_some(Self::Trend));
        categories.shuffle(rng);
        categories.truncate(count);
        categories
    }

    fn claim(self, series: &Series, topic: &Topic, level: &Level, rng: &mut impl Rng) -> Claim {
        let count = series.entries.len();
        match self {
            Self::Comparison => series.comparison(rng),
            Self::Extremes => series.extreme(rng),
            Self::Lookup => series.lookup(rng),
            Self::Trend => series.trend(rng),
            Self::Count => {
                let things = Counted { one: topic.item, many: topic.items, place: "the data" };
                Some(count_claim(&things, count, level.items.clone(), rng))
            }
        }
        .expect("no two values tie")
    }
}

/// A chart with `claims` claims, each in another category.
pub fn scene(shape: Shape, difficulty: Difficulty, claims: usize, rng: &mut impl Rng) -> Scene {
    let (level, over_time) = (Level::of(difficulty), shape == Shape::Line);
    let categories = Category::choose(claims, over_time, rng);
    let count = rng.random_range(level.items.clone());
    let topic = Topic::choose(over_time, count, rng);
    let scale = level.scale(rng);
    // A thin slice has no room for its value.
    let least = scale * if shape == Shape::Pie { 35 } else { 10 } / 100;
    let series = topic.series(topic.measure, level.values(count, least, scale, rng));

    let labelled = categories.contains(&Category::Lookup) || rng.random_bool(level.labelled_share);
    let chart = Chart { entries: &series.entries, scale, look: Look::choose(labelled, rng) };
    Scene {
        claims: categories.into_iter().map(|category| category.claim(&series, &topic, &level, rng)).collect(),
        picture: draw(shape, &topic.title, &chart),
        text: topic::as_text(&topic.title, &topic.cells(&[(topic.heading, series)])),
    }
}

fn draw(shape: Shape, title: &str, chart: &Chart) -> Canvas {
    let mut canvas = titled(title, &chart.look);
    match shape {
        Shape::Bar => axes::bars(&mut canvas, chart),
        Shape::Line => axes::line(&mut canvas, chart),
        Shape::Pie => pie::draw(&mut canvas, chart),
    }
    canvas
}

fn titled(title: &str, look: &Look) -> Canvas {
    let mut canvas = Canvas::new(look.font, look.theme.background);
    let (x, anchor) = if look.centred_title { (SIZE / 2.0, Anchor::Middle) } else { (16.0, Anchor::Start) };
    // A title's spaces and small letters make it narrower than a label of the same length.
    let size = look.font.fit([title], SIZE * 1.05, 30.0);
    canvas.text(title, (x, 32.0), anchor, size, look.theme.ink);
    canvas
}

impl Chart<'_> {
    fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.name.as_str())
    }

    fn values(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.shown.as_str())
    }
}
