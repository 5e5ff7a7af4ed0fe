//! Which pairs to ask for, so that those which pass the checks are even in category and answer.

use super::frame::Frame;
use super::notes::Things;
use super::tally::{Tally, Yield};
use super::templates::Category;
use super::{Form, Proposer};
use crate::data::Record;
use crate::seed;

/// An image's drafts in one category are at most this many times their even share, so that a
/// category which yields nothing cannot take all of the work.
const MAX_SHARE: usize = 2;

/// One pair to write.
pub(super) struct Order<'a> {
    pub source: &'a Record,
    pub things: &'a Things,
    pub category: &'a Category,
    /// The answer that the second question should have.
    pub wanted: bool,
    /// Its place among the image's drafts, from 0.
    pub number: usize,
    /// Its place among the image's drafts in this category, from 1.
    pub turn: usize,
    pub seed: u64,
    /// The same for all of the image's drafts, which take the frames in turn from here.
    first_frame: usize,
}

impl<'a> Order<'a> {
    pub fn frame(&self) -> &'a Frame {
        let fitting: Vec<_> = self.category.frames.iter().filter(|frame| frame.fits(self.things)).collect();
        fitting[(self.first_frame + self.turn) % fitting.len()]
    }
}

/// What a category is expected to hold once the drafts ordered so far are checked.
struct Forecast {
    kept: f64,
    lead_of_yes: f64,
    pass_rate: f64,
}

impl Forecast {
    fn new(tally: &Tally) -> Self {
        Self {
            kept: tally.kept as f64,
            lead_of_yes: tally.yes as f64 - tally.no as f64,
            pass_rate: (tally.kept + 1) as f64 / (tally.drafts + 2) as f64,
        }
    }

    /// Counts in one more draft, and returns the second answer that it should have.
    fn order(&mut self) -> bool {
        let wanted = self.lead_of_yes <= 0.0;
        self.kept += self.pass_rate;
        self.lead_of_yes += if wanted { self.pass_rate } else { -self.pass_rate };
        wanted
    }
}

impl Proposer<'_> {
    /// Each draft goes to the category that is furthest behind.
    pub(super) fn orders<'a>(
        &'a self,
        sources: impl Iterator<Item = (&'a Record, &'a Things)>,
        form: Form,
        so_far: &Yield,
    ) -> Vec<Order<'a>> {
        let categories: Vec<_> = self.categories().collect();
        let forecast = |category: &&Category| Forecast::new(&so_far.tally(&category.name));
        let mut forecasts: Vec<_> = categories.iter().map(forecast).collect();
        let most_turns = MAX_SHARE * self.per_image.div_ceil(categories.len());
        let mut orders = Vec::new();
        for (source, things) in sources {
            let seed =
                |purpose: u64, number: usize| seed::derive(self.seed, &source.id, &[purpose, number as u64]);
            let fits = |category: &Category| {
                form == Form::Free || category.frames.iter().any(|frame| frame.fits(things))
            };
            let mut turns = vec![0; categories.len()];
            for number in 0..self.per_image {
                let open = (0..categories.len())
                    .filter(|&index| turns[index] < most_turns && fits(categories[index]));
                let Some(index) = open.min_by(|&a, &b| forecasts[a].kept.total_cmp(&forecasts[b].kept))
                else {
                    break;
                };
                turns[index] += 1;
                orders.push(Order {
                    source,
                    things,
                    category: categories[index],
                    wanted: forecasts[index].order(),
                    number,
                    turn: turns[index],
                    seed: seed(0, number),
                    first_frame: usize::from(seed(1, index) as u16),
                });
            }
        }
        orders
    }
}
