//! Vision-language models on a prompt tree: tokens that sequences share are computed once, in
//! sampling and in the backward pass alike.

mod adapter;
mod chat;
mod checkpoint;
mod decoder;
mod export;
mod family;
mod feature_cache;
mod idefics3;
mod memory;
mod model;
mod nn;
mod pattern;
mod pixels;
mod prompt;
mod qwen;
mod sample;
mod score;
mod tower;
mod trained;
mod tree;
mod vision;

pub use adapter::{Adapter, Parameters};
pub use candle_core::{DType, Device, Tensor};
pub use checkpoint::Checkpoint;
pub use export::export;
pub use memory::{Demand, GB, MemoryPlan};
pub use model::{LoadOptions, Model};
pub use nn::{Part, Sink, Slot};
pub use pattern::Patterns;
pub use prompt::{EncodedImage, Prompt};
pub use samesight_kernels::{Cutoff, accelerator, conformance, device_name};
pub use sample::{Guide, Request, Sample, Sampling};
pub use score::{Completion, Weigh};
pub use trained::Reference;
