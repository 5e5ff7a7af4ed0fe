//! A loaded model: its ways of seeing and reading, its decoder, and the adapter in use.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use candle_core::{DType, Device, Tensor};
use image::RgbImage;
use samesight_kernels::{MASKED, has_fast_bf16};

use crate::adapter::Adapter;
use crate::chat::Chat;
use crate::checkpoint::{Checkpoint, Weights};
use crate::decoder::Decoder;
use crate::feature_cache::FeatureCache;
use crate::memory::{Demand, MemoryPlan};
use crate::prompt::{EncodedImage, Prompt, Source};
use crate::trained::Unfrozen;
use crate::vision::Vision;

pub struct LoadOptions {
    pub device: Device,
    /// The dtype of weights and of the operands of products. By default the checkpoint's own,
    /// except that bf16 is widened where the device is faster in f32.
    pub dtype: Option<DType>,
    /// The longest edge of an image. By default the processor's own, up to about 1,300 tokens.
    pub image_size: Option<u32>,
    /// Where the vision tower's outputs are kept between runs.
    pub cache_folder: Option<PathBuf>,
}

impl Default for LoadOptions {
    fn default() -> Self {
        Self { device: Device::Cpu, dtype: None, image_size: None, cache_folder: None }
    }
}

pub struct Model {
    pub(crate) decoder: Decoder,
    pub(crate) chat: Chat,
    pub(crate) vision: Vision,
    features: FeatureCache,
    /// Of the base weights and of all else that decides an image's features.
    vision_fingerprint: blake3::Hash,
    /// Made when it is asked for, as that copies the adapter to the host.
    pub(crate) fingerprint: OnceLock<String>,
    /// Its adapter is one that was merged into unfrozen weights.
    pub(crate) checkpoint: Checkpoint,
    pub(crate) adapter: Option<Adapter>,
    pub(crate) unfrozen: Unfrozen,
    pub(crate) memory: MemoryPlan,
    /// Added to the logits, `[vocabulary]`: where a reply may stop, and where it may not yet.
    bans: [Tensor; 2],
}

impl Model {
    pub fn load(mut checkpoint: Checkpoint, options: &LoadOptions) -> Result<Self> {
        let device = &options.device;
        let dtype = options.dtype.unwrap_or(if has_fast_bf16(device) {
            checkpoint.stored_dtype()?
        } else {
            DType::F32
        });
        let config = checkpoint.family.decoder().clone();
        // The decoder's layers keep their updates apart, to be trained and to lose nothing to
        // rounding. Any others, which only adapters from elsewhere have, are merged.
        let merged =
            checkpoint.adapter.as_ref().map(|adapter| adapter.without(&format!("{}.layers.", config.prefix)));
        let mut hasher = blake3::Hasher::new();
        merged.iter().for_each(|adapter| adapter.hash_into(&mut hasher));

        let load_weights = || {
            let weights = Weights::open(&checkpoint.shards, merged, dtype, device)?;
            let vision = checkpoint.family.vision(&weights, options.image_size)?;
            anyhow::Ok((vision, Decoder::load(&weights, config)?))
        };
        let (chat, loaded) = std::thread::scope(|scope| {
            let chat = scope.spawn(|| Chat::load(&checkpoint.folder, &checkpoint.chat));
            let loaded = load_weights();
            (chat.join().expect("loading a tokenizer does not panic"), loaded)
        });
        let (chat, (vision, decoder)) =
            (chat?, loaded.map_err(|error| error.context(format!("cannot load {}", checkpoint.base)))?);

        hasher.update(checkpoint.base_fingerprint()?.as_bytes());
        let edge = vision.processor.image_size().unwrap_or_default();
        hasher.update(format!("{} {dtype:?} {edge}", env!("CARGO_PKG_VERSION")).as_bytes());
        let framing = chat.unsayable(&*vision.processor, decoder.config.vocab_size);
        let ban = |banned: &[u32]| {
            let bias = |id| if banned.contains(&id) { MASKED } else { 0.0 };
            Tensor::from_iter((0..decoder.config.vocab_size as u32).map(bias), device)
        };
        let adapter = checkpoint.adapter.take();
        let mut model = Self {
            bans: [ban(&framing)?, ban(&[framing.as_slice(), &chat.stops].concat())?],
            features: FeatureCache::new(options.cache_folder.as_deref(), device)?,
            vision_fingerprint: hasher.finalize(),
            fingerprint: OnceLock::new(),
            unfrozen: Unfrozen::default(),
            memory: MemoryPlan::default(),
            checkpoint,
            adapter: None,
            decoder,
            chat,
            vision,
        };
        model.plan_memory(Demand::default())?;
        adapter.into_iter().try_for_each(|adapter| model.set_adapter(adapter))?;
        Ok(model)
    }

    pub fn device(&self) -> &Device {
        &self.decoder.device
    }

    pub fn dtype(&self) -> DType {
        self.decoder.dtype
    }

    /// The longest edge of a resized image; `None` where only its area is bounded.
    pub fn image_size(&self) -> Option<u32> {
        self.vision.processor.image_size()
    }

    /// The most tokens that an image adds to a prompt.
    pub fn max_image_tokens(&self) -> Result<usize> {
        let largest = self.vision.processor.largest_image();
        Ok(self.count_tokens(&[largest], "", "")? - self.count_tokens(&[], "", "")?)
    }

    /// The most tokens that a prompt and its reply may have together.
    pub fn context_length(&self) -> usize {
        self.decoder.config.max_position_embeddings
    }

    /// Changes with the weights, the adapter, the dtype and the image size.
    pub fn fingerprint(&self) -> &str {
        self.fingerprint.get_or_init(|| {
            if self.adapter.is_none() && self.unfrozen.parts.is_empty() {
                return short_hex(self.vision_fingerprint);
            }
            let mut hasher = blake3::Hasher::new_keyed(self.vision_fingerprint.as_bytes());
            self.adapter
                .iter()
                .chain(&self.checkpoint.adapter)
                .for_each(|adapter| adapter.hash_into(&mut hasher));
            // The norms stand for gigabytes of unfrozen weights: they are f32, and every update moves them.
            for weight in self.decoder.norm_weights().filter(|_| !self.unfrozen.parts.is_empty()) {
                hasher.update(&safetensors::View::data(weight));
            }
            short_hex(hasher.finalize())
        })
    }

    pub fn adapter(&self) -> Option<&Adapter> {
        self.adapter.as_ref()
    }

    /// An adapter for every projection of the decoder's layers, which changes nothing yet.
    pub fn new_adapter(&self, rank: usize, alpha: f64, seed: u64) -> Result<Adapter> {
        let base = (self.checkpoint.base.as_str(), self.checkpoint.revision.as_deref());
        Adapter::new(base, self.decoder.adaptable_modules(), (rank, alpha), seed, &self.decoder.device)
    }

    /// Replaces the updates of the decoder's layers.
    pub fn set_adapter(&mut self, adapter: Adapter) -> Result<()> {
        ensure!(self.unfrozen.parts.is_empty(), "a model that is trained in full takes no adapter");
        let layers = format!("{}.layers.", self.decoder.config.prefix);
        let known: std::collections::HashSet<_> =
            self.decoder.adaptable_modules().map(|(name, ..)| name).collect();
        if let Some(module) =
            adapter.modules().find(|module| module.starts_with(&layers) && !known.contains(module))
        {
            anyhow::bail!("the adapter changes {module}, which its base model does not have");
        }
        self.decoder.set_adapter(Some(&adapter))?;
        (self.fingerprint, self.adapter) = (OnceLock::new(), Some(adapter));
        Ok(())
    }

    /// Runs the vision tower, unless it is frozen and has seen these pixels before.
    pub fn encode_image(&self, image: &RgbImage) -> Result<EncodedImage> {
        let size = image.dimensions();
        ensure!(size.0 > 0 && size.1 > 0, "the image is empty");
        let mut key = [0; 16];
        let mut hasher = blake3::Hasher::new_keyed(self.vision_fingerprint.as_bytes());
        hasher.update(&size.0.to_le_bytes()).update(image.as_raw()).finalize_xof().fill(&mut key);
        let key = u128::from_le_bytes(key);
        if self.unfrozen.has_vision() {
            let source = Some(Source { pixels: Arc::new(image.clone()), version: self.unfrozen.version });
            return Ok(EncodedImage { key, size, features: self.vision.encode(image)?, source });
        }
        let features = self.features.get_or_encode(key, || self.vision.encode(image))?;
        Ok(EncodedImage { key, size, features, source: None })
    }

    /// How many images like those so far [`Self::encode_image`] can remember.
    pub fn cacheable_images(&self) -> usize {
        if self.unfrozen.has_vision() { 0 } else { self.features.capacity() }
    }

    /// A user turn of `images` and then `text`, whose reply starts with `reply_start`. Neither
    /// text can give rise to a control token.
    pub fn prompt(&self, images: Vec<EncodedImage>, text: &str, reply_start: &str) -> Result<Prompt> {
        let placed: Vec<_> = images.iter().map(|image| (image.key, image.size)).collect();
        Ok(Prompt { tokens: self.chat.tokens(&*self.vision.processor, &placed, text, reply_start)?, images })
    }

    /// The tokens that [`Self::prompt`] would give for images of these sizes, without the tower.
    pub fn count_tokens(&self, sizes: &[(u32, u32)], text: &str, reply_start: &str) -> Result<usize> {
        let placed: Vec<_> = sizes.iter().map(|&size| (0, size)).collect();
        Ok(self.chat.tokens(&*self.vision.processor, &placed, text, reply_start)?.len())
    }

    /// Refuses what would otherwise have to be cut.
    pub fn check_length(&self, prompt_tokens: usize, reply_tokens: usize) -> Result<()> {
        ensure!(
            prompt_tokens.saturating_add(reply_tokens) <= self.context_length(),
            "a prompt of {prompt_tokens} tokens and a reply of up to {reply_tokens} do not fit the model's context of {}; \
             shorten the text, or lower --image-size or --max-new-tokens",
            self.context_length()
        );
        Ok(())
    }

    /// The text of a reply, without control tokens.
    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.chat.tokenizer.decode(tokens, true).map_err(anyhow::Error::from_boxed)
    }

    /// Turns tokens into text one at a time, holding back the bytes of an unfinished character.
    pub fn text_stream(&self) -> impl FnMut(u32) -> Result<String> {
        let mut stream = self.chat.tokenizer.decode_stream(true);
        move |token| Ok(stream.step(token).map_err(anyhow::Error::from_boxed)?.unwrap_or_default())
    }

    pub(crate) fn ban(&self, may_stop: bool) -> &Tensor {
        &self.bans[usize::from(!may_stop)]
    }
}

fn short_hex(hash: blake3::Hash) -> String {
    hash.to_hex()[..16].to_owned()
}
