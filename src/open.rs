//! Opening a model by name: in this process, or behind an API.

use anyhow::{Context, Result};
use serde::Serialize;

use crate::local::{LocalOptions, open_spread};
use crate::remote::{self, EndpointOptions};
use crate::respond::Responder;

/// How a model is reached.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub image_size: Option<u32>,
    pub local: &'a LocalOptions,
    pub api: &'a EndpointOptions,
}

impl Access<'_> {
    pub fn open(self, name: &str) -> Result<Box<dyn Responder + Sync>> {
        match remote::connect(self.api, name, self.image_size)? {
            Some(remote) => Ok(remote),
            None => Ok(Box::new(open_spread(name, self.image_size, self.local)?)),
        }
    }
}

/// The options that name a judge, a writer or a proposer.
pub struct SecondModel<'a> {
    pub role: &'static str,
    pub name: &'a Option<String>,
    pub endpoint: &'a Option<String>,
    pub api_key_env: &'a Option<String>,
}

impl SecondModel<'_> {
    /// `None` where no model is named. Without an endpoint of its own, it is reached as the first one is.
    pub fn open(&self, first: Access) -> Result<Option<Box<dyn Responder + Sync>>> {
        let mut api = first.api.clone();
        if self.endpoint.is_some() {
            // The key for one server is never sent to another.
            (api.endpoint, api.api_key_env) = (self.endpoint.clone(), self.api_key_env.clone());
        }
        let opened = self.name.as_ref().map(|name| Access { api: &api, ..first }.open(name));
        opened.transpose().with_context(|| format!("cannot open the {}", self.role))
    }
}

/// Options are saved before the address is used, and so before one with a secret in it is refused.
pub fn without_secrets<S: serde::Serializer>(endpoint: &Option<String>, out: S) -> Result<S::Ok, S::Error> {
    endpoint.as_deref().filter(|endpoint| !endpoint.contains(['@', '?'])).serialize(out)
}
