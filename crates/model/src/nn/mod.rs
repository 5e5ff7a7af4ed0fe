//! The trainable blocks that the decoder and the towers are built from, each with its backward pass.

mod gradients;
mod linear;
mod lora;
mod norm;
mod parameter;

pub(crate) use self::gradients::Gradients;
pub use self::gradients::Sink;
pub(crate) use self::linear::{Linear, Saved};
pub(crate) use self::norm::Norm;
pub(crate) use self::parameter::{Parameter, Table, Weight};
pub use self::parameter::{Part, Slot};
