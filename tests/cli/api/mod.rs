//! Models behind an API, against a server that misbehaves on request.

mod client;
mod evaluation;
pub mod mock;
