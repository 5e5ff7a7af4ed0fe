//! What each metric is the mean of.

use super::{Answered, Estimate, Metric, Pair, Prediction};
use crate::data::View;

/// One record's contribution to the metrics.
pub(super) struct Observations {
    pub values: Vec<(Metric, f64)>,
    pub margins: Margins,
}

impl Observations {
    pub fn of(record: &Answered) -> Self {
        let mut observed = Self { values: Vec::new(), margins: Margins::default() };
        record.replies().for_each(|reply| observed.reply(reply));
        record.pairs().for_each(|pair| observed.pair(pair));
        for pair in record.view_pairs() {
            observed.note(Metric::ConsistencyRatio, pair.second.views_agree == Some(true));
        }
        // A benchmark's score has one reply per question: about the image, where that was asked.
        for reply in record.replies().filter(|reply| reply.view == record.predictions[0].view) {
            let scores = reply.official.iter();
            observed.values.extend(scores.map(|(name, score)| (Metric::Official(name.clone()), *score)));
        }
        observed
    }

    fn note(&mut self, metric: Metric, holds: bool) {
        self.values.push((metric, f64::from(holds)));
    }

    fn reply(&mut self, reply: &Prediction) {
        self.note(Metric::Unparsed, reply.answer.is_none());
        self.note(Metric::Truncated, reply.truncated);
        let Some(correct) = reply.correct else { return };
        self.note(Metric::Accuracy, correct);
        match reply.view {
            View::Image => self.note(Metric::ImageAccuracy, correct),
            View::Text => self.note(Metric::TextAccuracy, correct),
        }
    }

    fn pair(&mut self, pair: Pair) {
        if !pair.second.answer_map.is_empty() || pair.correct().is_none() {
            let mapped = pair.mapped();
            self.note(Metric::JudgedPairs, mapped.is_some());
            if let Some(together) = mapped {
                self.note(Metric::ContradictionRate, !together);
            }
        }
        let Some(correct) = pair.correct() else { return };
        // Were an unparsed reply just a wrong one, garbling the right half of a contradiction would
        // make the pair consistent. So such a pair is in none of the four cells.
        let cell = pair.answers().map(|_| correct);
        self.note(Metric::RobustAccuracy, cell == Some((true, true)));
        self.note(Metric::ConsistentlyWrong, cell == Some((false, false)));
        self.note(Metric::OnlyFirstRight, cell == Some((true, false)));
        self.note(Metric::OnlySecondRight, cell == Some((false, true)));
        self.note(Metric::UnparsedPairs, cell.is_none());
        self.note(Metric::LogicalConsistency, cell.is_some_and(|(first, second)| first == second));
        self.margins.add_pair(pair);
    }
}

/// How often each side of the labelled pairs is wrong, and right. Unparsed replies are neither.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Margins {
    pairs: usize,
    first: [usize; 2],
    second: [usize; 2],
}

impl Margins {
    fn add_pair(&mut self, pair: Pair) {
        self.pairs += 1;
        for (counts, reply) in [(&mut self.first, pair.first), (&mut self.second, pair.second)] {
            counts[usize::from(reply.correct == Some(true))] += usize::from(reply.answer.is_some());
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.pairs += other.pairs;
        for outcome in 0..2 {
            self.first[outcome] += other.first[outcome];
            self.second[outcome] += other.second[outcome];
        }
    }

    /// Cohen's kappa: logical consistency beyond that of independent answers, as a share of what
    /// chance leaves. Its interval is that of `consistency`, rescaled. Undefined where every answer
    /// is right, or every one wrong.
    pub fn kappa(&self, consistency: Estimate) -> Option<Estimate> {
        let both = |outcome: usize| self.first[outcome] as f64 * self.second[outcome] as f64;
        let chance = (both(0) + both(1)) / (self.pairs as f64).powi(2);
        let corrected = |share: f64| ((share - chance) / (1.0 - chance)).max(-1.0);
        let Estimate { value, low, high, n } = consistency;
        (chance < 1.0).then(|| Estimate {
            value: corrected(value),
            low: corrected(low),
            high: corrected(high),
            n,
        })
    }
}
