//! A rank other than the leader: it opens models and answers prompts when it is told to.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::parcel::Parcel;
use super::{LocalModel, LocalOptions};
use crate::ranks;
use crate::respond::{Decoding, Responder};

/// Which of a worker's models is meant.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Slot {
    Policy,
    Opened(usize),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Order<T> {
    Open { name: String, image_size: Option<u32>, options: LocalOptions },
    Respond { slot: Slot, prompts: Parcel, decoding: Decoding },
    Other(T),
}

#[derive(Default)]
pub struct Worker {
    opened: Vec<LocalModel>,
}

impl Worker {
    /// On the leader: makes every worker's [`serve`](Self::serve) return `task`.
    pub fn hand_all(task: &impl Serialize) -> Result<()> {
        ranks::announce(&Order::Other(task))
    }

    /// Answers prompts until the leader hands over another task, or with `None` until it has left.
    pub fn serve<T: DeserializeOwned>(&mut self, policy: Option<&LocalModel>) -> Result<Option<T>> {
        while let Some(order) = ranks::receive(ranks::LEADER)? {
            match order {
                Order::Open { name, image_size, options } => {
                    self.opened.push(LocalModel::open(&name, image_size, &options)?);
                }
                Order::Respond { slot, prompts, decoding } => {
                    let model = match slot {
                        Slot::Policy => policy,
                        Slot::Opened(index) => self.opened.get(index),
                    };
                    let model = model.context("the leader asked a model that is not open here")?;
                    ranks::send(ranks::LEADER, &model.respond(&prompts.unpack(), &decoding)?)?;
                }
                Order::Other(task) => return Ok(Some(task)),
            }
        }
        Ok(None)
    }
}
