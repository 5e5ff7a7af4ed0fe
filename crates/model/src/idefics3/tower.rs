//! The SigLIP encoder and the connector that folds its patches into decoder tokens.

use anyhow::{Result, ensure};
use candle_core::{DType, Device, Tensor};
use samesight_kernels::{Epilogue, Heads, KeyValues, Matrix, Visibility, layer_norm, matmul};
use serde::Deserialize;
use serde_json::Value;

use crate::checkpoint::Weights;

const PREFIX: &str = "model.vision_model";

/// The fields of `vision_config`. Saved configs leave out those that have their default.
#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct TowerConfig {
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    pub image_size: usize,
    pub patch_size: usize,
    hidden_act: String,
    layer_norm_eps: f32,
    /// Patches per token along each edge.
    #[serde(skip)]
    scale_factor: usize,
}

impl Default for TowerConfig {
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
            scale_factor: 2,
        }
    }
}

impl TowerConfig {
    pub fn read(config: &Value) -> Result<Self> {
        let mut tower = Self::deserialize(&config["vision_config"])?;
        tower.scale_factor =
            config["scale_factor"].as_u64().map_or(tower.scale_factor, |factor| factor as usize);
        ensure!(
            tower.hidden_act == Self::default().hidden_act,
            "a tower with {} is not supported",
            tower.hidden_act
        );
        let sizes = [tower.patch_size, tower.scale_factor, tower.num_attention_heads];
        ensure!(!sizes.contains(&0) && tower.tokens() > 0, "the vision tower has a size of 0");
        Ok(tower)
    }

    fn side(&self) -> usize {
        self.image_size / self.patch_size
    }

    /// Decoder tokens per tile.
    pub fn tokens(&self) -> usize {
        (self.side() / self.scale_factor).pow(2)
    }
}

struct Linear {
    weight: Matrix,
    bias: Option<Tensor>,
}

impl Linear {
    fn load(weights: &Weights, prefix: &str, names: &[&str], inputs: usize, outputs: usize) -> Result<Self> {
        let modules: Vec<_> = names.iter().map(|name| (format!("{prefix}.{name}"), outputs)).collect();
        let (weight, bias) = weights.linear(&modules, inputs)?;
        Ok(Self { weight, bias })
    }

    fn forward(&self, x: &Tensor, epilogue: Epilogue) -> Result<Tensor> {
        Ok(matmul(&[(x, &self.weight)], Epilogue { bias: self.bias.as_ref(), ..epilogue })?)
    }
}

struct Norm {
    weight: Tensor,
    bias: Tensor,
    eps: f32,
}

impl Norm {
    fn load(weights: &Weights, name: &str, config: &TowerConfig) -> Result<Self> {
        let vector = |part: &str| weights.vector(&format!("{name}.{part}"), config.hidden_size);
        Ok(Self { weight: vector("weight")?, bias: vector("bias")?, eps: config.layer_norm_eps })
    }

    fn forward(&self, x: &Tensor, dtype: DType) -> Result<Tensor> {
        Ok(layer_norm(x, &self.weight, &self.bias, self.eps, dtype)?)
    }
}

struct Layer {
    layer_norm1: Norm,
    qkv_proj: Linear,
    out_proj: Linear,
    layer_norm2: Norm,
    fc1: Linear,
    fc2: Linear,
}

impl Layer {
    fn load(weights: &Weights, index: usize, config: &TowerConfig) -> Result<Self> {
        let (prefix, hidden) = (format!("{PREFIX}.encoder.layers.{index}"), config.hidden_size);
        let linear = |names: &[&str], inputs, outputs| Linear::load(weights, &prefix, names, inputs, outputs);
        Ok(Self {
            layer_norm1: Norm::load(weights, &format!("{prefix}.layer_norm1"), config)?,
            qkv_proj: linear(&["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"], hidden, hidden)?,
            out_proj: linear(&["self_attn.out_proj"], hidden, hidden)?,
            layer_norm2: Norm::load(weights, &format!("{prefix}.layer_norm2"), config)?,
            fc1: linear(&["mlp.fc1"], hidden, config.intermediate_size)?,
            fc2: linear(&["mlp.fc2"], config.intermediate_size, hidden)?,
        })
    }

    fn forward(
        &self,
        x: &Tensor,
        dtype: DType,
        attend: impl FnOnce(&Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let qkv = self.qkv_proj.forward(&self.layer_norm1.forward(x, dtype)?, Epilogue::F32)?;
        let x = self.out_proj.forward(&attend(&qkv)?, Epilogue::added_to(x))?;
        let activated = Epilogue { gelu: true, ..Epilogue::to(dtype) };
        self.fc2.forward(
            &self.fc1.forward(&self.layer_norm2.forward(&x, dtype)?, activated)?,
            Epilogue::added_to(&x),
        )
    }
}

pub struct Tower {
    pub config: TowerConfig,
    patch_embedding: Linear,
    position_embedding: Tensor,
    layers: Vec<Layer>,
    post_layernorm: Norm,
    modality_projection: Linear,
    dtype: DType,
    device: Device,
}

impl Tower {
    pub fn load(weights: &Weights, config: TowerConfig, outputs: usize) -> Result<Self> {
        let (hidden, patch) = (config.hidden_size, config.patch_size);
        let embeddings =
            |name: &str, dims: &[usize]| weights.tensor(&format!("{PREFIX}.embeddings.{name}"), dims);
        let kernel = embeddings("patch_embedding.weight", &[hidden, 3, patch, patch])?.flatten_from(1)?;
        let bias = embeddings("patch_embedding.bias", &[hidden])?.to_dtype(DType::F32)?;
        let positions = embeddings("position_embedding.weight", &[config.side().pow(2), hidden])?;
        let folded = hidden * config.scale_factor.pow(2);
        Ok(Self {
            patch_embedding: Linear { weight: Matrix::new(&kernel.t()?, weights.dtype)?, bias: Some(bias) },
            position_embedding: positions.to_dtype(DType::F32)?,
            layers: (0..config.num_hidden_layers)
                .map(|index| Layer::load(weights, index, &config))
                .collect::<Result<_>>()?,
            post_layernorm: Norm::load(weights, &format!("{PREFIX}.post_layernorm"), &config)?,
            modality_projection: Linear::load(
                weights,
                "model.connector",
                &["modality_projection.proj"],
                folded,
                outputs,
            )?,
            dtype: weights.dtype,
            device: weights.device.clone(),
            config,
        })
    }

    /// One tile's patches to `[tokens, decoder hidden]`.
    pub fn encode(&self, patches: Vec<f32>) -> Result<Tensor> {
        let config = &self.config;
        let (count, heads) = (config.side().pow(2), config.num_attention_heads);
        let heads = Heads { queries: heads, keys: heads, dim: config.hidden_size / heads };
        let (slots, visibility) = ((0..count as u32).collect::<Vec<_>>(), Visibility::full(count));
        let mut scratch = KeyValues::new(heads, self.dtype, &self.device)?;

        let patches = Tensor::from_vec(patches, (count, ()), &self.device)?;
        let mut x = self.patch_embedding.forward(&patches, Epilogue::added_to(&self.position_embedding))?;
        for layer in &self.layers {
            x = layer.forward(&x, self.dtype, |qkv| Ok(scratch.attend(qkv, &slots, &visibility)?))?;
        }
        let x = self.post_layernorm.forward(&x, self.dtype)?;

        // The pixel shuffle: each square of patches becomes one token.
        let (factor, side) = (config.scale_factor, config.side() / config.scale_factor);
        let squares = x.reshape((side, factor, side, ()))?.transpose(1, 2)?.reshape((config.tokens(), ()))?;
        self.modality_projection.forward(&squares, Epilogue::to(self.dtype))
    }
}
