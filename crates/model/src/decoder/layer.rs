//! One decoder layer, forward and backward.

use anyhow::Result;
use candle_core::{DType, Tensor};
use samesight_kernels::{Epilogue, Heads, KeyValues, Rotation, attention_backward, swiglu, swiglu_backward};

use super::{DecoderConfig, Pass};
use crate::checkpoint::Weights;
use crate::nn::{self, Gradients, Linear, Norm, Parameter};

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
        mut map: impl FnMut(&Norm, &[Tensor]) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let Heads { queries, keys, dim } = self.heads;
        let last = inputs[N - 1];
        let mut part = |norm: &Norm, first: usize, count: usize| {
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

    fn backward(&self, qkv: &Tensor, grad: &Tensor, gradients: &mut Gradients) -> Result<Tensor> {
        self.map([qkv, grad], |norm, parts| norm.backward(&parts[0], &parts[1], gradients))
    }
}

/// What a layer's backward pass needs of its forward pass.
pub(crate) struct Saved {
    x: Tensor,
    before_head_norms: Option<Tensor>,
    rotated: Tensor,
    attended: Tensor,
    gate_up: Tensor,
    projections: [nn::Saved; 4],
}

pub(super) struct Layer {
    pub input_layernorm: Norm,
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
        let norm = |module: &str, width| Norm::rms(weights, &name(module), width, config.rms_norm_eps);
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

    pub fn parameters(&mut self) -> Vec<&mut dyn Parameter> {
        let head_norms = self.head_norms.iter_mut().flat_map(|norms| [&mut norms.q_norm, &mut norms.k_norm]);
        let norms =
            [&mut self.input_layernorm, &mut self.post_attention_layernorm].into_iter().chain(head_norms);
        norms
            .flat_map(Norm::parameters)
            .chain(self.projections.iter_mut().flat_map(Linear::parameters))
            .collect()
    }

    /// The bytes that [`Saved`] holds for each token.
    pub fn saved_bytes(&self) -> usize {
        let [qkv_proj, o_proj, gate_up_proj, down_proj] =
            self.projections.each_ref().map(|linear| linear.inputs);
        let sums =
            qkv_proj + gate_up_proj + self.heads.width() * (1 + usize::from(self.head_norms.is_some()));
        let operands = qkv_proj + o_proj + gate_up_proj + 3 * down_proj;
        sums * size_of::<f32>() + operands * self.dtype.size_in_bytes()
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

    /// Adds to `gradients`, and returns that of `x`.
    pub fn backward(
        &self,
        saved: Saved,
        grad: Tensor,
        pass: &Pass,
        unturn: &Rotation,
        gradients: &mut Gradients,
    ) -> Result<Tensor> {
        let [qkv_proj, o_proj, gate_up_proj, down_proj] = &self.projections;
        let [saved_qkv, saved_o, saved_gate_up, saved_down] = saved.projections;

        let activated = down_proj.backward(saved_down, &grad, gradients, self.dtype)?;
        let gate_up = swiglu_backward(&saved.gate_up, &activated)?;
        let normed = gate_up_proj.backward(saved_gate_up, &gate_up, gradients, DType::F32)?;
        let grad = (grad + self.post_attention_layernorm.backward(&saved.attended, &normed, gradients)?)?;

        let mixed = o_proj.backward(saved_o, &grad, gradients, self.dtype)?;
        let rotated = attention_backward(&saved.rotated, self.heads, &pass.visibility, &mixed)?;
        let mut qkv = unturn.apply(&rotated, self.heads)?;
        if let Some((norms, before)) = self.head_norms.as_ref().zip(saved.before_head_norms) {
            qkv = norms.backward(&before, &qkv, gradients)?;
        }
        let normed = qkv_proj.backward(saved_qkv, &qkv, gradients, DType::F32)?;
        Ok((grad + self.input_layernorm.backward(&saved.x, &normed, gradients)?)?)
    }
}
