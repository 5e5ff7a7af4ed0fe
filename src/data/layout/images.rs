//! A folder of images and PDFs, with a same-named file beside an image as its text view.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rayon::prelude::*;

use super::pdf;
use crate::data::dataset::Records;
use crate::data::paths::extension;
use crate::data::text::read_table;
use crate::data::{DataOptions, Dataset, ImageSource, Origin, Record, TextView, splits};

const IMAGE_EXTENSIONS: [&str; 9] = ["png", "jpg", "jpeg", "jfif", "webp", "gif", "bmp", "tif", "tiff"];
/// Of several beside one image, the earlier is its text view.
const TEXT_EXTENSIONS: [&str; 5] = ["html", "htm", "txt", "md", "csv"];
/// How many unused files are named.
const LISTED: usize = 10;

pub fn is_image(path: &Path) -> bool {
    IMAGE_EXTENSIONS.contains(&extension(path).as_str())
}

pub fn is_pdf(path: &Path) -> bool {
    extension(path) == "pdf"
}

/// One image and the text views beside it.
pub fn with_texts(image: &Path) -> Vec<PathBuf> {
    let texts = TEXT_EXTENSIONS.map(|kind| image.with_extension(kind));
    texts.into_iter().filter(|text| text.exists()).chain([image.to_owned()]).collect()
}

#[derive(Clone)]
enum Content {
    Image { text: Option<PathBuf>, table: Option<PathBuf> },
    Page { number: usize, text: String },
    Unreadable(String),
}

struct Folder {
    root: PathBuf,
    entries: Vec<(PathBuf, Content)>,
}

/// The records of `files`, which lie below `root`. Says which of them it cannot use.
pub fn open(root: &Path, files: &[PathBuf], options: &DataOptions, preferred: &[&str]) -> Result<Dataset> {
    let texts = files.iter().filter(|file| TEXT_EXTENSIONS.contains(&extension(file).as_str()));
    let texts: HashMap<_, _> = texts.map(|file| ((file.with_extension(""), extension(file)), file)).collect();
    let mut used = HashSet::new();
    let mut shown = Vec::new();
    for file in files.iter().filter(|file| is_image(file) || is_pdf(file)) {
        // Both `a.txt` and `a.png.txt` belong to `a.png`.
        let beside = |kind: &str| {
            let found =
                [file.clone(), file.with_extension("")].map(|name| texts.get(&(name, kind.to_owned())));
            found.into_iter().flatten().next().copied().filter(|_| is_image(file))
        };
        let (text, table) = (TEXT_EXTENSIONS.into_iter().find_map(beside), beside("csv"));
        used.extend([Some(file), text, table].into_iter().flatten());
        shown.push((file, Content::Image { text: text.cloned(), table: table.cloned() }));
    }
    let unused: Vec<_> =
        files.iter().filter(|file| !used.contains(file)).map(|file| name(file, root)).collect();
    let more = if unused.len() > LISTED { ", ..." } else { "" };
    let list = format!("{}{more}", unused[..unused.len().min(LISTED)].join(", "));
    match (shown.is_empty(), unused.len()) {
        (true, 0) => bail!("{} is empty", root.display()),
        (true, _) => bail!(
            "{} holds no images, PDFs or known data files; name the file to read: {list}",
            root.display()
        ),
        (false, 0) => {}
        (false, count) => {
            eprintln!("Not using {count} of {} files, being no image or text view: {list}", files.len())
        }
    }

    let open = |shown: &Vec<(&PathBuf, Content)>| {
        let first = &shown[..shown.len().min(options.limit.unwrap_or(usize::MAX))];
        let entries = first.par_iter().flat_map_iter(|(file, content)| {
            let contents = if is_pdf(file) { pages(file) } else { vec![content.clone()] };
            contents.into_iter().map(|content| (file.to_path_buf(), content))
        });
        Dataset::new(Folder { root: root.to_owned(), entries: entries.collect() })
    };
    // A folder of photos of trains is no split, so every image must lie in one.
    if !shown.iter().all(|(file, _)| splits::of_folders(file, root).is_some()) {
        return splits::choose_rows(open(&shown), options, preferred);
    }
    let mut by_split = BTreeMap::<_, Vec<_>>::new();
    for entry in shown {
        by_split.entry(splits::of_folders(entry.0, root).unwrap_or_default()).or_default().push(entry);
    }
    splits::choose(&by_split, options, preferred, |shown| Ok(open(shown)))
}

fn pages(file: &Path) -> Vec<Content> {
    match pdf::page_texts(file) {
        Ok(texts) => {
            texts.into_iter().zip(1..).map(|(text, number)| Content::Page { number, text }).collect()
        }
        Err(error) => vec![Content::Unreadable(format!("{error:#}"))],
    }
}

fn name(file: &Path, root: &Path) -> String {
    file.strip_prefix(root).unwrap_or(file).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

impl Records for Folder {
    fn len(&self) -> usize {
        self.entries.len()
    }

    fn get(&self, index: usize) -> Result<Record> {
        let (file, content) = &self.entries[index];
        let origin = Origin { file: file.clone(), row: 0 };
        let mut record = Record { id: name(file, &self.root), origin, ..Record::default() };
        match content {
            Content::Image { text, table } => {
                record.images.push(ImageSource::File(file.clone()));
                record.text = text.clone().map(TextView::File);
                if let Some(table) = table {
                    record.extra.insert(
                        "table".into(),
                        read_table(table).with_context(|| record.origin.to_string())?,
                    );
                }
            }
            Content::Page { number, text } => {
                record.id += &format!("#{number}");
                record.images.push(pdf::page_image(file, *number));
                record.text = (!text.is_empty()).then(|| TextView::Inline(text.clone()));
            }
            Content::Unreadable(problem) => bail!("{}: {problem}", record.origin),
        }
        Ok(record)
    }
}
