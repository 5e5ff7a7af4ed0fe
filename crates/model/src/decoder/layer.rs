//! One decoder layer, forward and backward.

use anyhow::Result;
use candle_core::{DType, Tensor};
use samesight_kernels::{
    Epilogue, Heads, KeyValues, Rotation, attention_backward, rms_norm, rms_norm_backward, swiglu,
    swiglu_backward,
};

use super::linear::{self, Gradient, Linear};
use super::{DecoderConfig, Pass};
use crate::checkpoint::Weights;

pub(super) struct Norm {
    weight: Tensor,
    eps: f32,
}

impl Norm {
    pub fn load(weights: &Weights, module: &str, width: usize, config: &DecoderConfig) -> Result<Self> {
        Ok(Self { weight: weights.vector(&format!("{module}.weight"), width)?, eps: config.rms_norm_eps })
    }

    pub fn forward(&self, x: &Tensor, dtype: DType) -> Result<Tensor> {
        Ok(rms_norm(x, &self.weight, self.eps, dtype)?)
    }

    pub fn backward(&self, x: &Tensor, grad: &Tensor) -> Result<Tensor> {
        Ok(rms_norm_backward(x, &self.weight, self.eps, grad)?)
    }
}

/// A norm over each query head and each key head, where the checkpoint has one.
struct HeadNorms {
    q_norm: Norm,
    k_norm: Norm,
    heads: Heads,
}

impl HeadNorms {
    /// Replaces the query and key parts of `qkv` by `map` of the same parts of `inputs`, which it
    /// gets with a row per head.
    fn map<const N: usize>(
        &self,
        inputs: [&Tensor; N],
        map: impl Fn(&Norm, &[Tensor]) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let Heads { queries, keys, dim } = self.heads;
        let last = inputs[N - 1];
        let part = |norm: &Norm, first: usize, count: usize| {
            let by_head = inputs.map(|x| x.narrow(1, first * dim, count * dim)?.reshape(((), dim)));
            let by_head = by_head.into_iter().collect::<candle_core::Result<Vec<_>>>()?;
            anyhow::Ok(map(norm, &by_head)?.reshape(((), count * dim))?)
        };
        let values = last.narrow(1, (queries + keys) * dim, keys * dim)?.contiguous()?;
        Ok(Tensor::cat(&[part(&self.q_norm, 0, queries)?, part(&self.k_norm, queries, keys)?, values], 1)?)
    }

    fn forward(&self, qkv: &Tensor) -> Result<Tensor> {
        self.map([qkv], |norm, parts| norm.forward(&parts[0], DType::F32))
    }

    fn backward(&self, qkv: &Tensor, grad: &Tensor) -> Result<Tensor> {
        self.map([qkv, grad], |norm, parts| norm.backward(&parts[0], &parts[1]))
    }
}

/// What a layer's backward pass needs of its forward pass.
pub(crate) struct Saved {
    x: Tensor,
    before_head_norms: Option<Tensor>,
    rotated: Tensor,
    attended: Tensor,
    gate_up: Tensor,
    projections: [linear::Saved; 4],
}

pub(super) struct Layer {
    input_layernorm: Norm,
    head_norms: Option<HeadNorms>,
    post_attention_layernorm: Norm,
    /// Query, key and value; output; gate and up; down.
    pub projections: [Linear; 4],
    heads: Heads,
    dtype: DType,
}

impl Layer {
    pub fn load(weights: &Weights, config: &DecoderConfig, index: usize) -> Result<Self> {
        let (heads, hidden, inner) = (config.heads(), config.hidden_size, config.intermediate_size);
        let (queries, keys) = (heads.queries * heads.dim, heads.keys * heads.dim);
        let name = |module: &str| format!("{}.layers.{index}.{module}", config.prefix);
        let norm = |module: &str, width| Norm::load(weights, &name(module), width, config);
        let linear = |modules: &[(&str, usize)], inputs| {
            Linear::load(
                weights,
                modules.iter().map(|&(module, outputs)| (name(module), outputs)).collect(),
                inputs,
            )
        };
        let head_norms = weights.has(&name("self_attn.q_norm.weight")).then(|| {
            let (q_norm, k_norm) =
                (norm("self_attn.q_norm", heads.dim)?, norm("self_attn.k_norm", heads.dim)?);
            anyhow::Ok(HeadNorms { q_norm, k_norm, heads })
        });
        Ok(Self {
            input_layernorm: norm("input_layernorm", hidden)?,
            head_norms: head_norms.transpose()?,
            post_attention_layernorm: norm("post_attention_layernorm", hidden)?,
            projections: [
                linear(
                    &[("self_attn.q_proj", queries), ("self_attn.k_proj", keys), ("self_attn.v_proj", keys)],
                    hidden,
                )?,
                linear(&[("self_attn.o_proj", hidden)], queries)?,
                linear(&[("mlp.gate_proj", inner), ("mlp.up_proj", inner)], hidden)?,
                linear(&[("mlp.down_proj", hidden)], inner)?,
            ],
            heads,
            dtype: weights.dtype,
        })
    }

    /// `x: [rows, hidden]`, f32.
    pub fn forward(&self, x: Tensor, pass: &Pass, cache: &mut KeyValues) -> Result<(Tensor, Saved)> {
        let [qkv_proj, o_proj, gate_up_proj, down_proj] = &self.projections;

        let (qkv, saved_qkv) =
            qkv_proj.forward(self.input_layernorm.forward(&x, self.dtype)?, Epilogue::F32)?;
        let (qkv, before_head_norms) = match &self.head_norms {
            Some(norms) => (norms.forward(&qkv)?, Some(qkv)),
            None => (qkv, None),
        };
        let rotated = pass.rotation.apply(&qkv, self.heads)?;
        let mixed = cache.attend(&rotated, &pass.slots, &pass.visibility)?;
        let (attended, saved_o) = o_proj.forward(mixed, Epilogue::added_to(&x))?;

        let normed = self.post_attention_layernorm.forward(&attended, self.dtype)?;
        let (gate_up, saved_gate_up) = gate_up_proj.forward(normed, Epilogue::to(self.dtype))?;
        let (y, saved_down) = down_proj.forward(swiglu(&gate_up)?, Epilogue::added_to(&attended))?;

        let projections = [saved_qkv, saved_o, saved_gate_up, saved_down];
        Ok((y, Saved { x, before_head_norms, rotated, attended, gate_up, projections }))
    }

    /// Adds to the adapters' `gradients`, and returns that of `x`.
    pub fn backward(
        &self,
        saved: Saved,
        grad: Tensor,
        pass: &Pass,
        unturn: &Rotation,
        gradients: &mut [Gradient; 4],
    ) -> Result<Tensor> {
        let [qkv_proj, o_proj, gate_up_proj, down_proj] = &self.projections;
        let [saved_qkv, saved_o, saved_gate_up, saved_down] = saved.projections;
        let [sum_qkv, sum_o, sum_gate_up, sum_down] = gradients;

        let activated = down_proj.backward(saved_down, &grad, sum_down, self.dtype)?;
        let gate_up = swiglu_backward(&saved.gate_up, &activated)?;
        let normed = gate_up_proj.backward(saved_gate_up, &gate_up, sum_gate_up, DType::F32)?;
        let grad = (grad + self.post_attention_layernorm.backward(&saved.attended, &normed)?)?;

        let mixed = o_proj.backward(saved_o, &grad, sum_o, self.dtype)?;
        let rotated = attention_backward(&saved.rotated, self.heads, &pass.visibility, &mixed)?;
        let mut qkv = unturn.apply(&rotated, self.heads)?;
        if let Some((norms, before)) = self.head_norms.as_ref().zip(saved.before_head_norms) {
            qkv = norms.backward(&before, &qkv)?;
        }
        let normed = qkv_proj.backward(saved_qkv, &qkv, sum_qkv, DType::F32)?;
        Ok((grad + self.input_layernorm.backward(&saved.x, &normed)?)?)
    }
}
