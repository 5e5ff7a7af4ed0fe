//! Greedy replies that are kept, so that the same weights are not asked twice.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::data::ImageSource;
use crate::respond::{Decoding, ModelIdentity, Outcome, Prompt, Responder};

/// What one set of weights replied, by images and text.
#[derive(Default)]
pub struct Transcript(RefCell<HashMap<(Vec<ImageSource>, String), Outcome>>);

/// A model that answers from its transcript where it can, and adds to it otherwise.
pub struct Transcribed<'a> {
    pub model: &'a dyn Responder,
    pub transcript: &'a Transcript,
}

impl Responder for Transcribed<'_> {
    fn respond(&self, prompts: &[Prompt], decoding: &Decoding) -> Result<Vec<Outcome>> {
        let key = |prompt: &Prompt| (prompt.images.clone(), prompt.text.clone());
        let mut known = self.transcript.0.borrow_mut();
        if let Some(outcomes) = prompts.iter().map(|prompt| known.get(&key(prompt)).cloned()).collect() {
            return Ok(outcomes);
        }
        let outcomes = self.model.respond(prompts, decoding)?;
        known.extend(prompts.iter().map(key).zip(outcomes.iter().cloned()));
        Ok(outcomes)
    }

    fn identity(&self) -> ModelIdentity {
        self.model.identity()
    }

    fn batch_size(&self) -> usize {
        self.model.batch_size()
    }

    fn training_images(&self) -> HashSet<String> {
        self.model.training_images()
    }
}
