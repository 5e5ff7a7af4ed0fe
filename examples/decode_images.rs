//! Shows what a model is given: `decode_images OUT_DIR IMAGE...` writes each image as samesight
//! decodes it, upright and without transparency, to `OUT_DIR/NAME.bmp`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use samesight::data::ImageSource;

fn main() -> Result<()> {
    let mut arguments = std::env::args_os().skip(1).map(PathBuf::from);
    let out = arguments.next().context("usage: decode_images OUT_DIR IMAGE...")?;
    for path in arguments {
        let target = out.join(path.file_name().context("an image needs a name")?).with_extension("bmp");
        ImageSource::File(path).load()?.save(target)?;
    }
    Ok(())
}
