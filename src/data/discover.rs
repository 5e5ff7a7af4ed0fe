//! Recognising what a file or folder holds.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::{DirEntry, WalkDir};

use super::layout::images::{is_image, is_pdf};
use super::layout::{self, coco, images, sugarcrepe, vstar};
use super::paths::{extension, folder_of, stem};
use super::{DataOptions, Dataset, Format, splits, table};

/// The names, besides a split's, that make a file in a folder its data.
const DATA_NAMES: [&str; 4] = ["data", "metadata", "problems", "questions"];

pub fn open(options: &DataOptions, preferred: &[&str]) -> Result<Dataset> {
    let path = &options.data;
    let metadata = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    if let Some(folder) = &options.image_dir {
        ensure!(folder.is_dir(), "--image-dir {} is not a folder", folder.display());
    }
    if metadata.is_dir() {
        return open_folder(path, options, preferred);
    }
    ensure!(metadata.is_file(), "{} is a pipe or device; save the data as a file", path.display());
    let dataset = match options.format {
        Some(Format::Coco) => coco::open(std::slice::from_ref(path), options)?,
        None if coco::split_of(path).is_some() => coco::open(std::slice::from_ref(path), options)?,
        None | Some(Format::Images | Format::Pdf) if is_image(path) || is_pdf(path) => {
            return images::open(folder_of(path), &images::with_texts(path), options, preferred);
        }
        Some(Format::Images | Format::Pdf) => bail!("{} is not named like an image or PDF", path.display()),
        _ => layout::open_tables(std::slice::from_ref(path), options)?,
    };
    splits::choose_rows(dataset, options, preferred)
}

fn open_folder(root: &Path, options: &DataOptions, preferred: &[&str]) -> Result<Dataset> {
    let may_be = |format| options.format.is_none_or(|named| named == format);
    let own = root.join("data.jsonl");
    if may_be(Format::Jsonl) && own.exists() {
        return splits::choose_rows(layout::open_tables(&[own], options)?, options, preferred);
    }
    let annotations = coco::find(root);
    if may_be(Format::Coco) && !annotations.is_empty() {
        return splits::choose(&annotations, options, preferred, |files| coco::open(files, options));
    }
    ensure!(
        options.format != Some(Format::Coco),
        "{} has no annotations/instances_SPLIT.json",
        root.display()
    );

    let mut files = list_files(root)?;
    if options.format == Some(Format::Pdf) {
        files.retain(|file| is_pdf(file));
    }
    if matches!(options.format, Some(Format::Images | Format::Pdf)) {
        return images::open(root, &files, options, preferred);
    }
    let tables = data_files(root, &files, options.format);
    if !tables.is_empty() {
        return open_data_files(root, tables, options, preferred);
    }
    let annotated: Vec<_> = files.iter().filter(|file| is_image(file) && vstar::is_annotated(file)).collect();
    if may_be(Format::Vstar) && !annotated.is_empty() {
        return splits::choose_rows(vstar::open_annotated(&annotated)?, options, preferred);
    }
    ensure!(options.format.is_none(), "found no file of that --format in {}; name the file", root.display());
    images::open(root, &files, options, preferred)
}

/// Every file below `root` in order, but hidden ones and the parts of saved web pages.
fn list_files(root: &Path) -> Result<Vec<PathBuf>> {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_page = |page| {
            ["html", "htm"].iter().any(|kind| entry.path().with_file_name(format!("{page}.{kind}")).exists())
        };
        entry.depth() == 0 || !(name.starts_with('.') || name.strip_suffix("_files").is_some_and(is_page))
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted)
    {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => files.push(entry.into_path()),
            Err(error) if error.loop_ancestor().is_some() => {}
            // A link that leads nowhere is reported as the file that it stands for.
            Err(error) => match error.path().filter(|path| path.is_symlink()) {
                Some(link) => files.push(link.to_owned()),
                None => return Err(error.into()),
            },
        }
    }
    Ok(files)
}

/// The files that hold a folder's rows, all of one kind.
fn data_files(root: &Path, files: &[PathBuf], format: Option<Format>) -> Vec<PathBuf> {
    let named_kind = format.filter(|format| table::KINDS.iter().any(|(_, kind)| kind == format));
    let image_names: HashSet<_> =
        files.iter().filter(|file| is_image(file)).map(|file| file.file_stem()).collect();
    let tables = files.iter().filter(|file| match table::kind(file) {
        Some(kind) if named_kind.is_some_and(|named| named != kind) => false,
        Some(Format::Parquet | Format::Jsonl) => true,
        // A file named like an image is about that image.
        Some(_) => {
            !image_names.contains(&file.file_stem())
                && !image_names.contains(&Path::new(&stem(file)).file_stem())
        }
        None => false,
    });
    let tables: Vec<_> = tables.collect();
    let is_data = |file: &&PathBuf| {
        let name = stem(file).to_lowercase();
        extension(file) == "parquet"
            || splits::named_in(&name).is_some()
            || DATA_NAMES.iter().chain(&sugarcrepe::SUBSETS).any(|known| *known == name)
    };
    let mut found: Vec<_> = tables.iter().copied().filter(is_data).collect();
    if found.is_empty() && (format.is_some() || image_names.is_empty()) {
        let at_top: Vec<_> = tables.into_iter().filter(|file| folder_of(file) == root).collect();
        let has_pdfs = format.is_none() && files.iter().any(|file| is_pdf(file));
        found = if (at_top.len() == 1 || format.is_some()) && !has_pdfs { at_top } else { Vec::new() };
    }
    // What lies deeper, such as a run's output, is about the data and not the data itself.
    let rank = |file: &PathBuf| {
        let depth = if extension(file) == "parquet" { 0 } else { file.components().count() };
        (depth, table::KINDS.iter().position(|(name, _)| *name == extension(file)))
    };
    let best = found.iter().map(|file| rank(file)).min();
    found.into_iter().filter(|file| Some(rank(file)) == best).cloned().collect()
}

fn open_data_files(
    root: &Path,
    files: Vec<PathBuf>,
    options: &DataOptions,
    preferred: &[&str],
) -> Result<Dataset> {
    let open = |files: &Vec<PathBuf>| {
        let folders: BTreeSet<_> = files.iter().map(|file| folder_of(file).display().to_string()).collect();
        let listed = || Vec::from_iter(folders.iter().cloned()).join(", ");
        ensure!(folders.len() == 1, "{} holds several data sets; name one of {}", root.display(), listed());
        layout::open_tables(files, options)
    };
    let mut by_split = BTreeMap::<_, Vec<_>>::new();
    for file in &files {
        if let Some(split) = splits::named_in(&stem(file)).or_else(|| splits::of_folders(file, root)) {
            by_split.entry(split).or_default().push(file.clone());
        }
    }
    if by_split.is_empty() {
        return splits::choose_rows(open(&files)?, options, preferred);
    }
    splits::choose(&by_split, options, preferred, open)
}
