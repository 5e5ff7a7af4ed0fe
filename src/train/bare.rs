//! Pairs for a run that was given only images.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Existing, MethodName, TrainConfig, checkpoint};
use crate::data::Dataset;
use crate::generate::propose::{self, BareImageOptions, BareImages};
use crate::local::{LocalModel, Spread};
use crate::open::Access;

/// `data` itself, unless it has no questions and the method needs pairs. Those are then written by
/// `policy`, which must not have been trained in this run yet, and kept in the run's folder.
pub fn with_pairs(
    data: Dataset,
    policy: &LocalModel,
    config: &TrainConfig,
    (out, existing): (&Path, Existing),
) -> Result<Dataset> {
    let TrainConfig { options, local, image_size, .. } = config;
    let bare = &options.bare;
    if options.method == MethodName::Cycle {
        ensure!(
            *bare == BareImageOptions::default(),
            "--method cycle trains on no pairs, so options for writing them would do nothing"
        );
        return Ok(data);
    }
    if !propose::is_bare(&data, bare)? {
        return Ok(data);
    }
    // The run's own check on resuming covers its options, its model and these pairs.
    if existing == Existing::Resume && BareImages::were_begun_in(out) && checkpoint::latest(out)?.is_some() {
        return BareImages::kept_in(out);
    }
    let access = Access { image_size: *image_size, local, api: &Default::default() };
    let model = &Spread::policy(policy);
    BareImages { data: &data, options: bare, model, access, seed: options.seed, max_new_tokens: None }
        .pairs_in(out, existing == Existing::Replace, 0)
}
