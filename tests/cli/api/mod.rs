//! Models behind an API, against a server that misbehaves on request.

mod client;
mod evaluation;
mod mock;
