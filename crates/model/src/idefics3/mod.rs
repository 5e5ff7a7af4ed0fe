//! Idefics3, the family of SmolVLM and SmolVLM2: square tiles through a SigLIP tower, and plain positions.

mod processor;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::processor::processor;
use crate::decoder::DecoderConfig;
use crate::nn::{Norm, Part};
use crate::tower::{Activated, BlockNames, PositionTable, ProjectorConfig, TowerConfig};

const BLOCKS: BlockNames = BlockNames {
    prefix: "model.vision_model.encoder.layers",
    norms: ["layer_norm1", "layer_norm2"],
    qkv: &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    out: "self_attn.out_proj",
    up: Activated::Gelu("mlp.fc1"),
    down: "mlp.fc2",
};

/// The fields of `vision_config`. Saved configs leave out those that have their default.
#[derive(Deserialize)]
#[serde(default)]
struct VisionConfig {
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    image_size: usize,
    patch_size: usize,
    hidden_act: String,
    layer_norm_eps: f32,
}

impl Default for VisionConfig {
    fn default() -> Self {
        Self {
            hidden_size: 1152,
            intermediate_size: 3072,
            num_hidden_layers: 12,
            num_attention_heads: 16,
            image_size: 224,
            patch_size: 32,
            hidden_act: "gelu_pytorch_tanh".into(),
            layer_norm_eps: 1e-6,
        }
    }
}

pub(crate) fn shapes(config: &Value) -> Result<(DecoderConfig, TowerConfig)> {
    let decoder = DecoderConfig::read(&config["text_config"], "model.text_model")?;
    let vision = VisionConfig::deserialize(&config["vision_config"])?;
    ensure!(
        vision.hidden_act == VisionConfig::default().hidden_act,
        "a tower with {} is not supported",
        vision.hidden_act
    );
    let tower = TowerConfig {
        hidden_size: vision.hidden_size,
        intermediate_size: vision.intermediate_size,
        depth: vision.num_hidden_layers,
        num_heads: vision.num_attention_heads,
        patch_size: vision.patch_size,
        frames: None,
        fold: config["scale_factor"].as_u64().map_or(2, |factor| factor as usize),
        out_hidden_size: decoder.hidden_size,
        norm: Norm::layer,
        eps: vision.layer_norm_eps,
        patch_embedding: "model.vision_model.embeddings.patch_embedding",
        position_table: Some(PositionTable {
            module: "model.vision_model.embeddings.position_embedding",
            side: vision.image_size.checked_div(vision.patch_size).unwrap_or(0),
        }),
        rope_theta: None,
        windows: None,
        blocks: BLOCKS,
        projectors: vec![ProjectorConfig {
            depth: vision.num_hidden_layers,
            norm: "model.vision_model.post_layernorm".into(),
            norm_part: Part::Tower,
            norms_squares: false,
            hidden: None,
            output: "model.connector.modality_projection.proj".into(),
        }],
    };
    Ok((decoder, tower))
}
