//! Prompts on their way to another rank.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::data::ImageSource;
use crate::respond::{Prompt, Shape};

/// Holds each image once, since one without a file of its own travels as its bytes.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Parcel {
    images: Vec<ImageSource>,
    prompts: Vec<Packed>,
}

#[derive(Serialize, Deserialize)]
struct Packed {
    images: Vec<usize>,
    text: String,
    reply_start: String,
    seed: u64,
    shape: Option<Shape>,
}

impl Parcel {
    pub fn pack<'a>(prompts: impl Iterator<Item = &'a Prompt>) -> Self {
        let (mut parcel, mut places) = (Self::default(), HashMap::new());
        for Prompt { images, text, reply_start, seed, shape } in prompts.cloned() {
            let place = |image| {
                *places.entry(image).or_insert_with_key(|image: &ImageSource| {
                    parcel.images.push(image.clone());
                    parcel.images.len() - 1
                })
            };
            let images = images.into_iter().map(place).collect();
            parcel.prompts.push(Packed { images, text, reply_start, seed, shape });
        }
        parcel
    }

    pub fn unpack(self) -> Vec<Prompt> {
        let unpack = |Packed { images, text, reply_start, seed, shape }| {
            let images = images.into_iter().map(|place| self.images[place].clone()).collect();
            Prompt { images, text, reply_start, seed, shape }
        };
        self.prompts.into_iter().map(unpack).collect()
    }
}
