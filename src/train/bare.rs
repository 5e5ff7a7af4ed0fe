//! Pairs for a run that was given only images.

use anyhow::{Result, ensure};

use super::folder::RunFolder;
use super::{Existing, MethodName, TrainConfig, TrainOptions, checkpoint, inputs, shelf};
use crate::data::Dataset;
use crate::generate::propose::{self, BareImageOptions, BareImages};
use crate::local::{LocalModel, Spread};
use crate::open::Access;

/// Whether `data` has no questions, and the method needs pairs.
pub fn needs_pairs(data: &Dataset, options: &TrainOptions) -> Result<bool> {
    if options.method != MethodName::Cycle {
        return propose::is_bare(data, &options.bare);
    }
    ensure!(
        options.bare == BareImageOptions::default(),
        "--method cycle trains on no pairs, so options for writing them would do nothing"
    );
    Ok(false)
}

/// Whether a run goes on with the pairs in `folder`. Its own check on resuming covers its options, its
/// model and these pairs.
pub fn are_kept(folder: &RunFolder) -> Result<bool> {
    let out = &folder.path;
    Ok(folder.existing == Existing::Resume
        && BareImages::were_begun_in(out)
        && checkpoint::latest(out)?.is_some())
}

/// `data` itself, unless it [needs pairs](needs_pairs). Those are then written by `policy`, which must
/// not have been trained in this run yet, and kept in the run's folder.
pub fn with_pairs(
    data: Dataset,
    policy: &LocalModel,
    config: &TrainConfig,
    folder: &mut RunFolder,
) -> Result<Dataset> {
    let TrainConfig { options, local, image_size, .. } = config;
    if !needs_pairs(&data, options)? {
        return Ok(data);
    }
    // A dry run reads kept pairs too, and must not write.
    if !are_kept(folder)? || shelf::is_in_use(&folder.path) {
        folder.claim()?;
    }
    let out = &folder.path;
    if are_kept(folder)? {
        return BareImages::kept_in(out);
    }
    if folder.existing == Existing::Replace {
        let earlier = BareImages::FILES.map(|name| out.join(name));
        inputs::ensure_apart(
            earlier.clone(),
            config.inputs().map(Into::into).chain(inputs::files_of(&data)),
        )?;
        if let Some(entry) = earlier.iter().find(|entry| entry.exists()) {
            ensure!(BareImages::were_begun_in(out), inputs::in_the_way(entry));
            shelf::put_aside(out)?;
        }
    }
    let access = Access { image_size: *image_size, local, api: &Default::default() };
    let model = &Spread::policy(policy);
    BareImages {
        data: &data,
        options: &options.bare,
        model,
        access,
        seed: options.seed,
        max_new_tokens: None,
    }
    .pairs_in(out, false, 0)
}
