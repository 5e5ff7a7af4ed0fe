//! The one interface for generating replies, which a local model and an API both implement.

use std::collections::HashSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::data::ImageSource;

/// One user turn: its images, then its text.
#[derive(Clone, Debug, Default)]
pub struct Prompt {
    pub images: Vec<ImageSource>,
    pub text: String,
    /// Words that the reply is made to start with; [`Reply::text`] includes them. An API, which
    /// cannot continue a started reply, ignores them.
    pub reply_start: String,
    /// Keys the random numbers of this reply. Repeat a prompt with other seeds for more samples.
    pub seed: u64,
    pub shape: Option<Shape>,
}

/// What a reply is held to, where the model can be. Its reader must still expect anything.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shape {
    /// For a local model: a regular expression for the whole reply, with its start.
    pub pattern: String,
    /// For an API with structured output: a JSON schema.
    pub schema: Option<Value>,
}

impl Shape {
    /// Leaves an API free.
    pub fn text(pattern: String) -> Self {
        Self { pattern, schema: None }
    }

    /// Asks an API for an object with just these `fields`, each a name and its schema.
    pub fn object(pattern: String, fields: Value) -> Self {
        let required: Vec<_> = fields.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
        let schema = json!({"type": "object", "properties": fields, "required": required, "additionalProperties": false});
        Self { pattern, schema: Some(schema) }
    }
}

/// How tokens are chosen. A checkpoint's own sampling settings are never used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decoding {
    /// 0 is greedy.
    pub temperature: f32,
    pub min_new_tokens: usize,
    pub max_new_tokens: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    /// The token limit ended the reply, not the model.
    pub truncated: bool,
    pub prompt_tokens: usize,
    pub reply_tokens: usize,
}

/// A reply, or why this one call failed while others may succeed.
pub type Outcome = std::result::Result<Reply, String>;

/// Everything about a model that decides its replies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelIdentity {
    /// As the user named it.
    pub name: String,
    /// Changes whenever the weights or the adapter do; for an API, the endpoint's address.
    pub fingerprint: String,
    /// The longest edge that images are resized to.
    pub image_size: Option<u32>,
    pub dtype: Option<String>,
}

pub trait Responder {
    fn identity(&self) -> ModelIdentity;

    /// One outcome per prompt, in order. An error means that no further call can succeed.
    ///
    /// Prompts that start alike share work, so keep those of one image in one call.
    fn respond(&self, prompts: &[Prompt], decoding: &Decoding) -> Result<Vec<Outcome>>;

    /// How many prompts one call should get to be efficient.
    fn batch_size(&self) -> usize;

    /// Whether replies start with [`Prompt::reply_start`].
    fn continues_replies(&self) -> bool {
        false
    }

    /// The prompt's length in tokens where that is known without asking, or an error if it and
    /// its reply do not fit the model's context.
    fn measure(&self, _prompt: &Prompt, _decoding: &Decoding) -> Result<Option<usize>> {
        Ok(None)
    }

    /// The [`ImageSource::digest`]s of the images that the model's training run saw.
    fn training_images(&self) -> HashSet<String> {
        HashSet::new()
    }
}
