//! Records, the layouts they are read from, and their images.
//!
//! `discover` finds the files and `splits` picks among them. A `table` gives random access to the
//! rows of one kind of file, a `layout` renames a data set's columns to the record's fields, and
//! `parse` makes the record. Layouts that are not tables make their records themselves.

mod audit;
mod dataset;
mod discover;
mod holdout;
mod html;
mod image;
mod image_serde;
mod layout;
mod list_literal;
mod options;
mod parse;
mod paths;
mod pixels;
mod record;
mod row;
mod splits;
mod summary;
mod table;
mod text;
mod writer;

pub use self::audit::BadRows;
pub use self::dataset::Dataset;
pub use self::image::{EmbeddedImage, ImageSource};
pub use self::options::{ColumnMap, DataOptions, Format};
pub use self::parse::read_questions;
pub use self::paths::RelativePaths;
pub use self::record::{Object, Origin, Question, Record, Relation, Source, TextView, View};
pub use self::summary::{Summary, Tally};
pub use self::writer::RecordWriter;
