//! Records, the layouts they are read from, and their images.

mod dataset;
mod image;
mod record;

pub use self::dataset::{DataOptions, Dataset, RecordWriter};
pub use self::image::ImageSource;
pub use self::record::{Object, Origin, Question, Record, Relation, Source, TextView, View};
