//! Qwen2.5-VL and Qwen3-VL: a whole image through a rotary tower, and positions along three axes.

mod processor;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::processor::processor;
use crate::decoder::{DecoderConfig, rope_settings};
use crate::nn::{Norm, Part};
use crate::tower::{Activated, BlockNames, PositionTable, ProjectorConfig, TowerConfig, Windows};

const BLOCKS: BlockNames = BlockNames {
    prefix: "model.visual.blocks",
    norms: ["norm1", "norm2"],
    qkv: &["attn.qkv"],
    out: "attn.proj",
    up: Activated::Swiglu(["mlp.gate_proj", "mlp.up_proj"]),
    down: "mlp.down_proj",
};

#[derive(Clone, Copy)]
pub(crate) enum Generation {
    TwoAndAHalf,
    Three,
}

/// The fields of `vision_config` that both generations have.
#[derive(Deserialize)]
struct VisionConfig {
    depth: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_heads: usize,
    patch_size: usize,
    temporal_patch_size: usize,
    spatial_merge_size: usize,
    out_hidden_size: usize,
    hidden_act: String,
}

pub(crate) fn shapes(config: &Value, generation: Generation) -> Result<(DecoderConfig, TowerConfig)> {
    let tower = tower(&config["vision_config"], generation).context("in vision_config")?;
    // Qwen2.5-VL was published with the decoder's settings at the top level.
    Ok((decoder(config.get("text_config").unwrap_or(config), generation)?, tower))
}

/// M-RoPE: each rotated pair of features turns with time, height or width.
fn decoder(text_config: &Value, generation: Generation) -> Result<DecoderConfig> {
    let mut decoder = DecoderConfig::read(text_config, "model.language_model")?;
    let sections = <[usize; 3]>::deserialize(&rope_settings(text_config)["mrope_section"])
        .context("cannot read mrope_section")?;
    ensure!(
        sections.iter().sum::<usize>() == decoder.rotary.len(),
        "mrope_section does not add up to half of a head"
    );
    for (pair, (_, axis)) in decoder.rotary.iter_mut().enumerate() {
        *axis = match generation {
            Generation::TwoAndAHalf => {
                usize::from(pair >= sections[0]) + usize::from(pair >= sections[0] + sections[1])
            }
            // The axes take turns, and time has what is left.
            Generation::Three if pair / 3 < sections[pair % 3] => pair % 3,
            Generation::Three => 0,
        };
    }
    Ok(decoder)
}

fn tower(config: &Value, generation: Generation) -> Result<TowerConfig> {
    let vision = VisionConfig::deserialize(config)?;
    let shared = TowerConfig {
        hidden_size: vision.hidden_size,
        intermediate_size: vision.intermediate_size,
        depth: vision.depth,
        num_heads: vision.num_heads,
        patch_size: vision.patch_size,
        frames: Some(vision.temporal_patch_size),
        fold: vision.spatial_merge_size,
        out_hidden_size: vision.out_hidden_size,
        norm: Norm::rms,
        eps: 1e-6,
        patch_embedding: "model.visual.patch_embed.proj",
        position_table: None,
        rope_theta: Some(rope_settings(config)["rope_theta"].as_f64().unwrap_or(10_000.0) as f32),
        windows: None,
        blocks: BLOCKS,
        projectors: Vec::new(),
    };
    let (activation, tower) = match generation {
        Generation::TwoAndAHalf => ("silu", windowed_tower(config, shared)?),
        Generation::Three => ("gelu_pytorch_tanh", deepstack_tower(config, shared)?),
    };
    ensure!(vision.hidden_act == activation, "a tower with {} is not supported", vision.hidden_act);
    Ok(tower)
}

fn merger(module: &str, [norm, hidden, output]: [&str; 3], depth: usize) -> ProjectorConfig {
    let name = |part: &str| format!("model.visual.{module}.{part}");
    ProjectorConfig {
        depth,
        norm: name(norm),
        norm_part: Part::Projector,
        norms_squares: false,
        hidden: Some(name(hidden)),
        output: name(output),
    }
}

/// Qwen2.5-VL's tower attends within windows.
fn windowed_tower(config: &Value, shared: TowerConfig) -> Result<TowerConfig> {
    #[derive(Deserialize)]
    struct Fields {
        window_size: usize,
        fullatt_block_indexes: Vec<usize>,
    }
    let Fields { window_size, fullatt_block_indexes } = Fields::deserialize(config)?;
    let side = window_size.checked_div(shared.token_edge()).unwrap_or(0);
    Ok(TowerConfig {
        windows: Some(Windows { side, except_in: fullatt_block_indexes }),
        projectors: vec![merger("merger", ["ln_q", "mlp.0", "mlp.2"], shared.depth)],
        ..shared
    })
}

/// Qwen3-VL's is a SigLIP tower, some of whose inner blocks feed the decoder's first layers.
fn deepstack_tower(config: &Value, shared: TowerConfig) -> Result<TowerConfig> {
    const MERGER: [&str; 3] = ["norm", "linear_fc1", "linear_fc2"];
    #[derive(Deserialize)]
    struct Fields {
        num_position_embeddings: usize,
        deepstack_visual_indexes: Vec<usize>,
    }
    let Fields { num_position_embeddings, deepstack_visual_indexes } = Fields::deserialize(config)?;
    let tap = |(index, block): (usize, &usize)| ProjectorConfig {
        norms_squares: true,
        ..merger(&format!("deepstack_merger_list.{index}"), MERGER, block + 1)
    };
    let taps = deepstack_visual_indexes.iter().enumerate().map(tap);
    Ok(TowerConfig {
        norm: Norm::layer,
        position_table: Some(PositionTable {
            module: "model.visual.pos_embed",
            side: num_position_embeddings.isqrt(),
        }),
        blocks: BlockNames { up: Activated::Gelu("mlp.linear_fc1"), down: "mlp.linear_fc2", ..BLOCKS },
        projectors: [merger("merger", MERGER, shared.depth)].into_iter().chain(taps).collect(),
        ..shared
    })
}
