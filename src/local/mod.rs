//! A model that runs in this process.

mod device;
mod parcel;
mod provenance;
mod spread;
mod worker;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use samesight_model::{
    self as model, Checkpoint, DType, EncodedImage, LoadOptions, Model, Patterns, Request, Sample, Sampling,
};
use serde::{Deserialize, Serialize};

pub use self::device::Device;
pub use self::provenance::{ADAPTER_FOLDER, MODEL_FOLDER, Provenance, WEIGHT_FOLDERS};
pub use self::spread::{Spread, open_spread};
pub use self::worker::Worker;
use crate::data::ImageSource;
use crate::respond::{Decoding, ModelIdentity, Outcome, Prompt, Reply, Responder};
use crate::{progress, ranks};

/// Enough to fill the sampler's batches, which are far larger on a GPU.
const PROMPTS_PER_CPU_CALL: usize = 96;
const PROMPTS_PER_GPU_CALL: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    F32,
    Bf16,
}

impl From<Precision> for DType {
    fn from(precision: Precision) -> Self {
        match precision {
            Precision::F32 => Self::F32,
            Precision::Bf16 => Self::BF16,
        }
    }
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[command(next_help_heading = "Local model")]
#[serde(rename_all = "kebab-case")]
pub struct LocalOptions {
    /// Where the model runs
    #[arg(long, value_enum, default_value_t)]
    pub device: Device,
    /// The precision of the weights [default: the checkpoint's; f32 where the CPU has no bf16]
    #[arg(long)]
    pub dtype: Option<Precision>,
    /// Keep the vision tower's outputs here (up to 8 GB), so that later runs skip it
    #[arg(long, value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
}

/// The files that `name` stands for: a Hub id, or a model, run or adapter folder.
pub fn locate(name: &str) -> Result<Checkpoint> {
    Checkpoint::locate(&provenance::weights_folder(Path::new(name)).to_string_lossy())
}

/// Downloads and checks a model once, before several ranks open it at the same time.
pub(crate) fn fetch_for_workers(name: &str) -> Result<()> {
    if ranks::size() > 1 {
        locate(name)?;
    }
    Ok(())
}

pub struct LocalModel {
    pub model: Model,
    /// What reports call it.
    pub name: String,
    /// How it was trained, if by samesight.
    pub provenance: Option<Provenance>,
}

impl LocalModel {
    /// Without `image_size`, a trained model uses the one that it was trained with.
    pub fn open(name: &str, image_size: Option<u32>, options: &LocalOptions) -> Result<Self> {
        let provenance = Provenance::of(name)?;
        let options = LoadOptions {
            device: options.device.open()?,
            dtype: options.dtype.map(DType::from),
            image_size: image_size.or(provenance.as_ref().and_then(|trained| trained.image_size)),
            cache_folder: options.cache_dir.clone(),
        };
        let loaded = Self { model: Model::load(locate(name)?, &options)?, name: name.to_owned(), provenance };
        let (model, tokens) = (&loaded.model, loaded.model.max_image_tokens()?);
        let size = model.image_size().map_or("their own size".to_owned(), |edge| format!("{edge} pixels"));
        progress::note(&format!(
            "{name}: {} on the {}, images at {size} (up to {tokens} tokens)",
            model.dtype().as_str(),
            model::device_name(model.device())?
        ));
        Ok(loaded)
    }

    pub fn precision(&self) -> Precision {
        if self.model.dtype() == DType::BF16 { Precision::Bf16 } else { Precision::F32 }
    }

    /// Tokenises `prompts` and encodes their images, each distinct one once.
    pub fn prepare(&self, prompts: &[Prompt]) -> Result<Vec<Arc<model::Prompt>>> {
        let images = self.encode_images(prompts)?;
        let mut prepared = HashMap::new();
        let mut all = Vec::new();
        for prompt in prompts {
            let key = (&prompt.images, &prompt.text, &prompt.reply_start);
            let shared = match prepared.entry(key) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let encoded = prompt.images.iter().map(|source| images[source].clone()).collect();
                    entry.insert(Arc::new(self.model.prompt(encoded, &prompt.text, &prompt.reply_start)?))
                }
            };
            all.push(Arc::clone(shared));
        }
        Ok(all)
    }

    fn encode_images<'a>(&self, prompts: &'a [Prompt]) -> Result<HashMap<&'a ImageSource, EncodedImage>> {
        let mut seen = HashSet::new();
        let sources: Vec<_> =
            prompts.iter().flat_map(|prompt| &prompt.images).filter(|source| seen.insert(*source)).collect();
        let mut encoded = HashMap::new();
        // A few at a time, as a decoded photo takes tens of megabytes.
        let mut batches = sources.chunks(rayon::current_num_threads());
        let decode = |few: Option<&[&'a ImageSource]>| {
            let load = |&source: &&'a ImageSource| Ok((source, source.load()?));
            few.unwrap_or_default().par_iter().map(load).collect::<Result<Vec<_>>>()
        };
        let mut decoded = decode(batches.next())?;
        while !decoded.is_empty() {
            // The next few are decoded while the tower works on these.
            let mut next = Ok(Vec::new());
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| next = decode(batches.next()));
                for (source, pixels) in decoded {
                    encoded.insert(source, self.model.encode_image(&pixels)?);
                }
                anyhow::Ok(())
            })?;
            decoded = next?;
        }
        Ok(encoded)
    }

    /// A sample for each of `prompts`, which [`Self::prepare`] turned into `prepared`.
    pub fn sample(
        &self,
        prompts: &[Prompt],
        prepared: &[Arc<model::Prompt>],
        decoding: &Decoding,
    ) -> Result<Vec<Sample>> {
        let requests: Vec<_> = prompts
            .iter()
            .zip(prepared)
            .map(|(Prompt { seed, .. }, prompt)| Request { prompt, seed: *seed })
            .collect();
        if prompts.iter().all(|prompt| prompt.shape.is_none()) {
            return self.model.sample(&requests, &decoding.into());
        }
        let patterns =
            prompts.iter().map(|prompt| Some((&*prompt.shape.as_ref()?.pattern, &*prompt.reply_start)));
        self.model.sample_guided(&requests, &decoding.into(), &Patterns::new(&self.model, patterns)?)
    }

    pub fn reply_text(&self, prompt: &Prompt, sample: &Sample) -> Result<String> {
        Ok(format!("{}{}", prompt.reply_start, self.model.decode(&sample.tokens)?).trim().to_owned())
    }
}

impl From<&Decoding> for Sampling {
    fn from(&Decoding { temperature, min_new_tokens, max_new_tokens }: &Decoding) -> Self {
        Self { temperature, min_new_tokens, max_new_tokens, cutoff: model::Cutoff::NONE }
    }
}

impl Responder for LocalModel {
    fn identity(&self) -> ModelIdentity {
        ModelIdentity {
            name: self.name.clone(),
            fingerprint: self.model.fingerprint().to_owned(),
            image_size: self.model.image_size(),
            dtype: Some(self.model.dtype().as_str().to_owned()),
        }
    }

    fn respond(&self, prompts: &[Prompt], decoding: &Decoding) -> Result<Vec<Outcome>> {
        let prepared = self.prepare(prompts)?;
        let samples = self.sample(prompts, &prepared, decoding)?;
        let reply = |index: usize| {
            Ok(Ok(Reply {
                text: self.reply_text(&prompts[index], &samples[index])?,
                truncated: samples[index].truncated,
                prompt_tokens: prepared[index].token_count(),
                reply_tokens: samples[index].tokens.len(),
            }))
        };
        (0..prompts.len()).map(reply).collect()
    }

    fn batch_size(&self) -> usize {
        if self.model.device().is_cpu() { PROMPTS_PER_CPU_CALL } else { PROMPTS_PER_GPU_CALL }
    }

    fn continues_replies(&self) -> bool {
        true
    }

    fn measure(&self, prompt: &Prompt, decoding: &Decoding) -> Result<Option<usize>> {
        let sizes = prompt.images.iter().map(ImageSource::dimensions).collect::<Result<Vec<_>>>()?;
        let tokens = self.model.count_tokens(&sizes, &prompt.text, &prompt.reply_start)?;
        self.model.check_length(tokens, decoding.max_new_tokens)?;
        Ok(Some(tokens))
    }

    fn training_images(&self) -> HashSet<String> {
        self.provenance.iter().flat_map(|trained| trained.training_images.iter().cloned()).collect()
    }
}
