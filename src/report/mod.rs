//! Pages and terminal tables.

mod csv;
mod curves;
mod gallery;
mod page;
mod tables;
mod terminal;
mod thumbnails;
mod training;
mod wording;

pub use self::csv::comparison_csv;
pub use self::page::{THEME, comparison_page, evaluation_page};
pub use self::terminal::{change_text, comparison_text, evaluation_text};
pub use self::training::{SampleGroup, SampleReply, TrainingReport, training_page};
