//! A model that every rank holds, as the leader sees it: each call is divided among the ranks.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::sync::Mutex;

use anyhow::{Context, Result};

use super::parcel::Parcel;
use super::worker::{Order, Slot};
use super::{LocalModel, LocalOptions};
use crate::ranks;
use crate::respond::{Decoding, ModelIdentity, Outcome, Prompt, Responder};

/// Roughly how many further prompts cost as much as encoding and reading an image.
const IMAGE_COST: usize = 16;

/// How many models the workers have opened. Holding it is the right to give them orders.
static OPENED: Mutex<usize> = Mutex::new(0);

pub struct Spread<M> {
    model: M,
    slot: Slot,
}

/// Opens a model on every rank.
pub fn open_spread(
    name: &str,
    image_size: Option<u32>,
    options: &LocalOptions,
) -> Result<Spread<LocalModel>> {
    super::fetch_for_workers(name)?;
    let mut opened = OPENED.lock().expect("no holder panics");
    ranks::announce(&Order::<()>::Open { name: name.to_owned(), image_size, options: options.clone() })?;
    *opened += 1;
    Ok(Spread { model: LocalModel::open(name, image_size, options)?, slot: Slot::Opened(*opened - 1) })
}

impl<'a> Spread<&'a LocalModel> {
    /// The model that all ranks are training.
    pub fn policy(model: &'a LocalModel) -> Self {
        Self { model, slot: Slot::Policy }
    }
}

/// The places of each rank's prompts. Those that share work stay together: all about one image, and
/// all that start with the same text view.
fn shares(prompts: &[Prompt]) -> Vec<Vec<usize>> {
    let mut seen = HashSet::new();
    let weigh = |place: usize| {
        let Prompt { images, text, .. } = &prompts[place];
        let view =
            images.is_empty().then(|| text.rsplit_once("\n\n").map_or(text.as_str(), |(view, _)| view));
        ((images, view), 1 + IMAGE_COST * images.iter().filter(|image| seen.insert(*image)).count())
    };
    let mut shares = vec![Vec::new(); ranks::size()];
    let weighed: Vec<_> = (0..prompts.len()).map(weigh).collect();
    ranks::assign(&weighed).into_iter().enumerate().for_each(|(place, rank)| shares[rank].push(place));
    shares
}

impl<M: Borrow<LocalModel>> Responder for Spread<M> {
    fn respond(&self, prompts: &[Prompt], decoding: &Decoding) -> Result<Vec<Outcome>> {
        if ranks::size() == 1 {
            return self.model.borrow().respond(prompts, decoding);
        }
        let _turn = OPENED.lock().expect("no holder panics");
        let shares = shares(prompts);
        let share = |rank: usize| shares[rank].iter().map(|&place| &prompts[place]);
        for rank in 1..ranks::size() {
            let prompts = Parcel::pack(share(rank));
            ranks::send(rank, &Order::<()>::Respond { slot: self.slot, prompts, decoding: *decoding })?;
        }
        let mut outcomes = self.model.borrow().respond(&share(0).cloned().collect::<Vec<_>>(), decoding)?;
        for rank in 1..ranks::size() {
            outcomes
                .extend(ranks::receive::<Vec<Outcome>>(rank)?.with_context(|| format!("rank {rank} left"))?);
        }
        let mut placed: Vec<_> = shares.iter().flatten().zip(outcomes).collect();
        placed.sort_unstable_by_key(|&(place, _)| place);
        Ok(placed.into_iter().map(|(_, outcome)| outcome).collect())
    }

    fn batch_size(&self) -> usize {
        self.model.borrow().batch_size() * ranks::size()
    }

    fn identity(&self) -> ModelIdentity {
        self.model.borrow().identity()
    }

    fn continues_replies(&self) -> bool {
        self.model.borrow().continues_replies()
    }

    fn measure(&self, prompt: &Prompt, decoding: &Decoding) -> Result<Option<usize>> {
        self.model.borrow().measure(prompt, decoding)
    }

    fn training_images(&self) -> HashSet<String> {
        self.model.borrow().training_images()
    }
}
