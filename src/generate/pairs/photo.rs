//! What a photo's boxes make sure.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::claim::Family;
use super::nouns::Noun;
use crate::data::Record;

// Lengths and areas are shares of the image's.
/// The least area of an object that a question names: 50 pixels square, at 512.
const CLEAR_AREA: f64 = 0.01;
/// The least area of each object in a count.
const COUNTED_AREA: f64 = 0.005;
/// The least area of an object that the image's edge cuts, which may be a mere hand or corner.
const CUT_AREA: f64 = 0.025;
const MAX_COUNT: usize = 6;
/// How far a box may reach outside the image before the data is taken to be in another format.
const OVERHANG: f64 = 0.1;
/// The least distance of a box's middle from the image's, or from another box's.
const CLEAR_DISTANCE: f64 = 0.12;
/// Only a photo's largest objects are compared with each other, which bounds the pairs of them.
const MAX_COMPARED: usize = 12;

/// Something to ask of many photos. Labels are in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic<'a> {
    Two(Family, &'a str, &'a str),
    Count(&'a str),
    One(Family, &'a str),
}

/// A topic, and how it is in one photo: a count, or 1 where the claim holds and 0 where not.
pub type Fact<'a> = (Topic<'a>, usize);

pub type Nouns<'a> = BTreeMap<&'a str, Noun>;

/// A box's extent along one axis.
#[derive(Clone, Copy)]
struct Span {
    start: f64,
    end: f64,
}

impl Span {
    fn length(self) -> f64 {
        self.end - self.start
    }

    fn middle(self) -> f64 {
        self.start.midpoint(self.end)
    }

    fn overlap(self, other: Self) -> f64 {
        (self.end.min(other.end) - self.start.max(other.start)).max(0.0)
    }

    fn is_in_first_half(self) -> Option<bool> {
        let share = self.overlap(Self { start: 0.0, end: 0.5 }) / self.length();
        (!(0.15..=0.85).contains(&share) && (self.middle() - 0.5).abs() >= CLEAR_DISTANCE)
            .then_some(share > 0.5)
    }

    fn is_before(self, other: Self) -> Option<bool> {
        let lead = other.middle() - self.middle();
        (self.overlap(other) == 0.0 && lead.abs() >= CLEAR_DISTANCE).then_some(lead > 0.0)
    }

    fn is_over_half(self) -> Option<bool> {
        (!(0.33..=0.67).contains(&self.length())).then_some(self.length() > 0.5)
    }
}

struct Instance {
    across: Span,
    down: Span,
    crowd: bool,
}

impl Instance {
    fn area(&self) -> f64 {
        self.across.length() * self.down.length()
    }

    fn is_clear(&self, least_area: f64) -> bool {
        let is_cut = [self.across, self.down].iter().any(|span| span.start < 0.005 || span.end > 0.995);
        !self.crowd && self.area() >= if is_cut { CUT_AREA } else { least_area }
    }

    /// The share of the smaller box that lies in the other.
    fn overlap(&self, other: &Self) -> f64 {
        self.across.overlap(other.across) * self.down.overlap(other.down) / self.area().min(other.area())
    }

    /// A thin object fills little of its box, so the larger one must be so in both directions.
    fn is_larger(&self, other: &Self) -> Option<bool> {
        let dwarfs = |a: &Self, b: &Self| {
            a.area() >= 3.0 * b.area()
                && a.across.length() > b.across.length()
                && a.down.length() > b.down.length()
        };
        (self.overlap(other) < 0.5 && (dwarfs(self, other) || dwarfs(other, self)))
            .then(|| dwarfs(self, other))
    }
}

pub struct Photo {
    instances: BTreeMap<String, Vec<Instance>>,
    caption_words: BTreeSet<String>,
}

impl Photo {
    /// `None` without boxes, which may mean that nobody drew them, or without one image for them.
    pub fn of(record: &Record) -> Result<Option<Self>> {
        let ([image], false) = (&record.images[..], record.objects.is_empty()) else { return Ok(None) };
        let (width, height) = match record.stated_size() {
            Some(size) => size,
            None => image.dimensions().map(|(width, height)| (width.into(), height.into()))?,
        };
        let mut instances: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for object in &record.objects {
            let [left, top, box_width, box_height] = object.bbox;
            let across = Span { start: left / width, end: (left + box_width) / width };
            let down = Span { start: top / height, end: (top + box_height) / height };
            let fits =
                |span: Span| span.length() >= 0.0 && span.start >= -OVERHANG && span.end <= 1.0 + OVERHANG;
            ensure!(
                fits(across) && fits(down),
                "the box {:?} of {:?} does not lie in the {width}×{height} image; write `bbox` as \
                 [left, top, width, height] in pixels",
                object.bbox,
                object.label
            );
            let label = object
                .label
                .to_lowercase()
                .replace(|c: char| c == '_' || c.is_control(), " ")
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ");
            instances.entry(label).or_default().push(Instance { across, down, crowd: object.crowd });
        }
        let caption = record.caption.as_deref().unwrap_or_default().to_lowercase();
        let caption_words = caption.split(|c: char| !c.is_alphabetic()).map(str::to_owned).collect();
        Ok(Some(Self { instances, caption_words }))
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.instances.keys().map(String::as_str)
    }

    /// How many boxes `label` has; `None` where one of them is a crowd.
    pub fn count(&self, label: &str) -> Option<usize> {
        self.instances.get(label).filter(|all| all.iter().all(|one| !one.crowd)).map(Vec::len)
    }

    /// Whether all with `label` are few and plain enough that any two people would count them alike.
    pub fn is_easily_counted(&self, label: &str) -> bool {
        self.instances.get(label).is_some_and(|all| can_be_counted(all))
    }

    fn largest_first(&self) -> Vec<(&str, &Instance)> {
        let labelled =
            self.instances.iter().flat_map(|(label, all)| all.iter().map(|one| (label.as_str(), one)));
        let mut all: Vec<_> = labelled.collect();
        all.sort_by(|a, b| b.1.area().total_cmp(&a.1.area()));
        all
    }

    /// Each box's label and its left, top, right and bottom edges, the largest first.
    pub fn outlines(&self) -> impl Iterator<Item = (&str, [f64; 4])> {
        self.largest_first().into_iter().map(|(label, Instance { across, down, .. })| {
            (label, [across.start, down.start, across.end, down.end])
        })
    }

    /// The labels of things that are plain to see, the largest first, each with whether it has one
    /// box so much larger than its others that "the dog" would mean that one.
    pub fn prominent<'a>(&'a self) -> Vec<(&'a str, bool)> {
        let mut seen = BTreeSet::new();
        let largest = self.largest_first().into_iter().filter(|(label, _)| seen.insert(*label));
        let stands_alone = |(label, one): (&'a str, &Instance)| {
            let rivals = self.instances[label].iter().filter(|other| 3.0 * other.area() >= one.area());
            (label, rivals.count() == 1)
        };
        largest.filter(|(_, one)| one.is_clear(CLEAR_AREA)).map(stands_alone).collect()
    }

    /// Whether `noun` is surely not there, which takes more than its having no box.
    pub fn lacks(&self, noun: &Noun, nouns: &Nouns) -> bool {
        let casts_doubt = |there: &Noun| {
            there.label == noun.label || noun.resembles(there) || noun.is_overlooked_beside(there)
        };
        noun.is_askable
            && !self.labels().any(|label| casts_doubt(&nouns[label]))
            && !self.caption_words.iter().any(|word| noun.is_called(word))
    }

    /// What is sure about the things that are there.
    pub fn facts(&self, nouns: &Nouns) -> Vec<Fact<'_>> {
        let mut facts = Vec::new();
        let mut unique = Vec::new();
        for (label, instances) in &self.instances {
            let noun = &nouns[label.as_str()];
            if !noun.is_askable {
                continue;
            }
            if instances.iter().any(|instance| instance.is_clear(CLEAR_AREA)) {
                facts.push((Topic::One(Family::Present, label), 1));
            }
            if self.labels().any(|other| noun.resembles(&nouns[other])) {
                continue;
            }
            if noun.is_countable && can_be_counted(instances) {
                facts.push((Topic::Count(label), instances.len()));
            }
            if let [only] = &instances[..]
                && only.is_clear(CLEAR_AREA)
            {
                unique.push((label.as_str(), only));
            }
        }
        unique.sort_by(|a, b| b.1.area().total_cmp(&a.1.area()));
        unique.truncate(MAX_COMPARED);
        // Two labels must come in the same order in every photo, to make one topic.
        unique.sort_by_key(|(label, _)| *label);
        facts.extend(layout(&unique));
        facts
    }
}

fn can_be_counted(instances: &[Instance]) -> bool {
    let stands_out = |(index, one): (usize, &Instance)| {
        one.is_clear(COUNTED_AREA) && instances[..index].iter().all(|other| one.overlap(other) < 0.6)
    };
    instances.len() <= MAX_COUNT && instances.iter().enumerate().all(stands_out)
}

/// Positions and sizes of objects that "the dog" names without doubt.
fn layout<'a>(unique: &[(&'a str, &Instance)]) -> impl Iterator<Item = Fact<'a>> + use<'a> {
    let mut found = Vec::new();
    for (index, &(a, one)) in unique.iter().enumerate() {
        found.extend([
            (Topic::One(Family::OnTheLeft, a), one.across.is_in_first_half()),
            (Topic::One(Family::AtTheTop, a), one.down.is_in_first_half()),
            (Topic::One(Family::Wide, a), one.across.is_over_half()),
            (Topic::One(Family::Tall, a), one.down.is_over_half()),
        ]);
        for &(b, other) in &unique[index + 1..] {
            found.extend([
                (Topic::Two(Family::LeftOf, a, b), one.across.is_before(other.across)),
                (Topic::Two(Family::Above, a, b), one.down.is_before(other.down)),
                (Topic::Two(Family::Larger, a, b), one.is_larger(other)),
            ]);
        }
    }
    found.into_iter().filter_map(|(topic, holds)| Some((topic, usize::from(holds?))))
}
