//! The body of a chat completions request.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use image::DynamicImage;
use image::codecs::png::{CompressionType, FilterType as PngFilter, PngEncoder};
use image::imageops::FilterType;
use serde_json::{Value, json};

use crate::data::ImageSource;
use crate::respond::{Decoding, Prompt};

/// OpenAI takes a signed 64-bit seed and llama.cpp an unsigned 32-bit one; this range suits both.
const SEED_RANGE: u64 = 1 << 31;

/// A request field that some servers refuse and that a request can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Optional {
    /// Replaced by `max_completion_tokens`, which OpenAI's reasoning models need and Ollama does not list.
    MaxTokens,
    Temperature,
    TopP,
    Seed,
    /// Structured output. Without it, only the prompt asks for the shape.
    ResponseFormat,
}

impl Optional {
    pub const ALL: [Self; 5] =
        [Self::MaxTokens, Self::Temperature, Self::TopP, Self::Seed, Self::ResponseFormat];

    pub fn field(self) -> &'static str {
        match self {
            Self::MaxTokens => "max_tokens",
            Self::Temperature => "temperature",
            Self::TopP => "top_p",
            Self::Seed => "seed",
            Self::ResponseFormat => "response_format",
        }
    }

    /// Whether a server's complaint is about the field itself. "max_tokens is too large" is not.
    pub fn is_refused_by(self, complaint: &str) -> bool {
        let refusals = [
            "support",
            "unexpected",
            "unknown",
            "unrecognized",
            "not permitted",
            "not allowed",
            "deprecated",
        ];
        let complaint = complaint.to_lowercase();
        if self == Self::ResponseFormat {
            // Servers that have the field still turn down some schemas, each in words of its own.
            return [self.field(), "schema", "grammar", "structured output"]
                .iter()
                .any(|word| complaint.contains(word));
        }
        complaint.contains(self.field()) && refusals.iter().any(|refusal| complaint.contains(refusal))
    }
}

/// `images` are the data URLs of the prompt's images.
pub fn body(
    model: &str,
    prompt: &Prompt,
    images: &[&str],
    decoding: &Decoding,
    refused: &[Optional],
) -> Value {
    let content: Value = if images.is_empty() {
        // Servers of text-only models may take nothing but a string.
        prompt.text.as_str().into()
    } else {
        let images = images.iter().map(|url| json!({"type": "image_url", "image_url": {"url": url}}));
        images.chain([json!({"type": "text", "text": prompt.text})]).collect()
    };
    let mut body = json!({"model": model, "messages": [{"role": "user"}]});
    body["messages"][0]["content"] = content;
    let schema = prompt.shape.as_ref().and_then(|shape| shape.schema.as_ref());
    for optional in Optional::ALL {
        let (field, value) = match (optional, refused.contains(&optional)) {
            (Optional::MaxTokens, true) => ("max_completion_tokens", json!(decoding.max_new_tokens)),
            (Optional::MaxTokens, false) => (optional.field(), json!(decoding.max_new_tokens)),
            (Optional::Temperature, false) => (optional.field(), json!(decoding.temperature)),
            // Left out, a server would sample with the checkpoint's own top-p.
            (Optional::TopP, false) if decoding.temperature > 0.0 => (optional.field(), json!(1.0)),
            (Optional::Seed, false) => (optional.field(), json!(prompt.seed % SEED_RANGE)),
            (Optional::ResponseFormat, false) if let Some(schema) = schema => {
                let format = json!({"name": "reply", "strict": true, "schema": schema});
                (optional.field(), json!({"type": "json_schema", "json_schema": format}))
            }
            _ => continue,
        };
        body[field] = value;
    }
    if decoding.min_new_tokens > 0 {
        // An extension of vLLM and SGLang.
        body["min_tokens"] = decoding.min_new_tokens.into();
    }
    body
}

/// The image upright and no larger than `longest_edge`, as a PNG: JPEG would blur small print.
pub fn data_url(image: &ImageSource, longest_edge: u32) -> Result<String> {
    let mut image = DynamicImage::from(image.load()?);
    if image.width().max(image.height()) > longest_edge {
        image = image.resize(longest_edge, longest_edge, FilterType::Lanczos3);
    }
    let mut png = Vec::new();
    image.write_with_encoder(PngEncoder::new_with_quality(
        &mut png,
        CompressionType::Fast,
        PngFilter::Adaptive,
    ))?;
    let mut url = "data:image/png;base64,".to_owned();
    BASE64_STANDARD.encode_string(png, &mut url);
    Ok(url)
}
