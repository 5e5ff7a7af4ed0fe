//! PDF pages, through Poppler's programs.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::data::ImageSource;

/// A page's longer edge in pixels: 150 dots an inch for US Letter.
const PAGE_EDGE: &str = "1650";

/// Each page's text, which is empty for a scan.
pub fn page_texts(file: &Path) -> Result<Vec<String>> {
    let text = poppler("pdftotext", &["-layout", "-enc", "UTF-8", "-eol", "unix"], file, &["-"])?;
    let pages = String::from_utf8(text).context("pdftotext wrote text that is not UTF-8")?;
    Ok(pages
        .split_terminator('\u{c}')
        .map(|page| page.trim_start_matches('\n').trim_end().to_owned())
        .collect())
}

/// The page, counted from 1, drawn when it is needed.
pub fn page_image(file: &Path, page: usize) -> ImageSource {
    let (file, page) = (file.to_owned(), page.to_string());
    ImageSource::embedded(format!("{}#page={page}", file.display()), move || {
        let options = ["-png", "-singlefile", "-cropbox", "-scale-to", PAGE_EDGE, "-f", &page, "-l", &page];
        poppler("pdftoppm", &options, &file, &[])
    })
}

fn poppler(program: &str, options: &[&str], file: &Path, output: &[&str]) -> Result<Vec<u8>> {
    // An absolute path cannot be taken for an option.
    let file = std::path::absolute(file)?;
    let done = match Command::new(program).args(options).arg(file).args(output).stdin(Stdio::null()).output()
    {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("PDFs need Poppler's {program}: `apt install poppler-utils` or `brew install poppler`")
        }
        other => other.with_context(|| format!("cannot run {program}"))?,
    };
    let complaint = String::from_utf8_lossy(&done.stderr);
    ensure!(
        done.status.success(),
        "{program} cannot read it: {}",
        complaint.lines().last().unwrap_or_default()
    );
    Ok(done.stdout)
}
