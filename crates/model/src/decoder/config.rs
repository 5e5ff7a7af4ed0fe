//! The shape of a Llama-like decoder.

use anyhow::{Context, Result, ensure};
use samesight_kernels::Heads;
use serde::Deserialize;
use serde_json::Value;

use crate::prompt::Position;

#[derive(Clone, Deserialize)]
pub(crate) struct DecoderConfig {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    pub vocab_size: usize,
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    /// Whether the head may be the table of embeddings, where none is stored.
    #[serde(skip)]
    pub may_be_tied: bool,
    /// What the decoder's tensor names start with.
    #[serde(skip)]
    pub prefix: String,
    /// For each rotated pair of features: its frequency, and the axis of a position that turns it.
    #[serde(skip)]
    pub rotary: Vec<(f32, usize)>,
}

/// transformers 5 moved the rotary settings into one object.
pub(crate) fn rope_settings(config: &Value) -> &Value {
    config.get("rope_parameters").filter(|settings| settings.is_object()).unwrap_or(&config["rope_scaling"])
}

/// How fast each pair of `dim` rotary features turns.
pub(crate) fn frequencies(theta: f32, dim: usize) -> impl Iterator<Item = f32> {
    (0..dim / 2).map(move |pair| theta.powf((2 * pair) as f32 / dim as f32).recip())
}

impl DecoderConfig {
    /// Every pair turns with the first axis; a family with another position rule changes that.
    pub fn read(text_config: &Value, prefix: &str) -> Result<Self> {
        let expect = |what: &str, value: &Value, supported: &[&str]| {
            let is_supported = value.as_str().is_none_or(|value| supported.contains(&value));
            ensure!(is_supported, "a decoder whose {what} is {value} is not supported");
            Ok(())
        };
        let rope = rope_settings(text_config);
        let known = ["llama", "qwen2", "qwen3", "qwen2_5_vl", "qwen2_5_vl_text", "qwen3_vl_text"];
        expect("model_type", &text_config["model_type"], &known)?;
        expect("hidden_act", &text_config["hidden_act"], &["silu"])?;
        expect("rope type", rope.get("rope_type").unwrap_or(&rope["type"]), &["default", "mrope"])?;
        ensure!(
            text_config["use_sliding_window"] != true,
            "a decoder with a sliding window is not supported"
        );
        let theta = rope["rope_theta"]
            .as_f64()
            .or(text_config["rope_theta"].as_f64())
            .context("rope_theta is missing")?;

        let config = Self::deserialize(text_config)?;
        ensure!(config.num_attention_heads > 0, "the decoder has no attention heads");
        let Heads { queries, keys, dim } = config.heads();
        ensure!(
            queries.is_multiple_of(keys) && dim.is_multiple_of(2),
            "the decoder's heads do not divide evenly"
        );
        let rotary = frequencies(theta as f32, dim).map(|frequency| (frequency, 0)).collect();
        Ok(Self { prefix: prefix.to_owned(), rotary, ..config })
    }

    pub fn heads(&self) -> Heads {
        let queries = self.num_attention_heads;
        let dim = self.head_dim.unwrap_or(self.hidden_size / queries);
        Heads { queries, keys: self.num_key_value_heads.unwrap_or(queries), dim }
    }

    pub fn angles(&self, position: Position) -> impl Iterator<Item = f32> {
        self.rotary.iter().map(move |&(frequency, axis)| position[axis] as f32 * frequency)
    }
}
