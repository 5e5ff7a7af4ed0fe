//! Recognising what a file or folder holds.

use anyhow::Result;

use super::layout::{self, coco};
use super::{DataOptions, Dataset, splits};

pub fn open(options: &DataOptions, preferred: &[&str]) -> Result<Dataset> {
    let path = &options.data;
    let coco = coco::find(path);
    if !coco.is_empty() {
        return splits::choose(&coco, options, preferred, |_, files| coco::open(files, options));
    }
    let file = if path.is_dir() { path.join("data.jsonl") } else { path.clone() };
    splits::choose_rows(layout::open_table(&file, options)?, options, preferred)
}
