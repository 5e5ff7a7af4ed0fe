//! What a proposer is told about an image besides its pixels.

use std::collections::HashSet;

use anyhow::Result;
use serde::Serialize;

use crate::data::Record;
use crate::generate::pairs::nouns::{Noun, inflect};
use crate::generate::pairs::photo::Photo;

// These bound a prompt, whatever the data holds.
const MAX_CAPTIONS: usize = 5;
const MAX_CAPTION_CHARS: usize = 600;
const MAX_BOXES: usize = 24;
const MAX_THINGS: usize = 8;
const MAX_THING_WORDS: usize = 2;

pub(super) struct Notes {
    pub captions: Vec<String>,
    /// The largest first.
    pub boxes: Vec<Outline>,
}

#[derive(Serialize)]
pub(super) struct Outline {
    label: String,
    /// Left, top, right and bottom, in percent of the image.
    edges: [u8; 4],
}

impl Notes {
    pub fn of(record: &Record) -> Result<Self> {
        let captions = record.caption.iter().flat_map(|caption| caption.lines()).map(str::trim);
        let captions = captions.filter(|caption| !caption.is_empty()).take(MAX_CAPTIONS);
        let photo = Photo::of(record)?;
        let outline = |(label, edges): (&str, [f64; 4])| Outline {
            label: label.to_owned(),
            edges: edges.map(|edge| (100.0 * edge.clamp(0.0, 1.0)).round() as u8),
        };
        Ok(Self {
            captions: captions.map(|caption| caption.chars().take(MAX_CAPTION_CHARS).collect()).collect(),
            boxes: photo.iter().flat_map(Photo::outlines).take(MAX_BOXES).map(outline).collect(),
        })
    }
}

/// What a frame may name. Held to these, a small model asks about nothing that is not there.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Things {
    /// Those that "the dog" picks out.
    pub single: Vec<String>,
    /// Those that can be counted, in the plural.
    pub plural: Vec<String>,
    /// Questions about where they are, to which the boxes give no clear answer.
    pub unclear: HashSet<String>,
}

impl Things {
    /// From the boxes; `None` where the record has none.
    pub fn boxed(record: &Record) -> Result<Option<Self>> {
        let Some(photo) = Photo::of(record)? else { return Ok(None) };
        let nouns =
            photo.prominent().into_iter().map(|(label, stands_alone)| (Noun::new(label), stands_alone));
        let mut things = Self::default();
        for (noun, stands_alone) in nouns.filter(|(noun, _)| noun.is_askable).take(MAX_THINGS) {
            things
                .plural
                .extend((noun.is_countable && photo.is_easily_counted(&noun.label)).then_some(noun.many));
            things.single.extend(stands_alone.then_some(noun.one));
        }
        Ok(Some(things))
    }

    /// From a model's list, such as "A man, two dogs and a tree."
    pub fn listed(reply: &str) -> Self {
        let list = reply.split_once(':').map_or(reply, |(_heading, list)| list);
        let (list, mut things) = (list.to_lowercase().replace(" and ", ","), Self::default());
        for item in list.split([',', '.', ';', '\n']) {
            let is_name = |word: &&str| {
                word.contains(char::is_alphabetic)
                    && !["a", "an", "the", "some", "two", "three", "four", "several"].contains(word)
            };
            let words: Vec<_> = item.split_whitespace().filter(is_name).collect();
            let name = words.join(" ");
            let is_plain =
                name.chars().all(|character| character.is_alphabetic() || " -".contains(character));
            if !(1..=MAX_THING_WORDS).contains(&words.len()) || !is_plain {
                continue;
            }
            let (one, many) = (inflect(&name, 1), inflect(&name, 2));
            if !things.plural.contains(&many) && things.plural.len() < MAX_THINGS {
                things.single.extend((one == name).then_some(one));
                things.plural.push(many);
            }
        }
        things
    }
}
