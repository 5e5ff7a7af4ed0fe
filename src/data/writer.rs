//! Writing records as JSON lines.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use tempfile::TempPath;

use super::paths::{RelativePaths, folder_of, stem};
use super::{Dataset, ImageSource, Question, Record, Relation, TextView};
use crate::progress::Progress;

/// Writes records as JSON lines, with paths relative to the file. Embedded images become files in
/// a folder beside it: `pairs_images/` for `pairs.jsonl`.
pub struct RecordWriter {
    path: PathBuf,
    out: BufWriter<File>,
    /// Where a new file grows until it is finished.
    draft: Option<TempPath>,
    paths: RelativePaths,
}

impl RecordWriter {
    /// Starts a file that appears, whole, on [`finish`](Self::finish).
    pub fn create(path: &Path) -> Result<Self> {
        Self::start(path, |folder| {
            // `File::create_new` gives the usual permissions, where a temporary file would be private.
            let (file, draft) =
                tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?.into_parts();
            Ok((file, Some(draft)))
        })
    }

    /// Adds to a file in place, first dropping a last line that an interruption cut off.
    pub fn append(path: &Path) -> Result<Self> {
        Self::start(path, |_| {
            let mut file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
            let (mut reader, mut line, mut whole) = (BufReader::new(&file), Vec::new(), 0);
            while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                whole += line.len() as u64;
                line.clear();
            }
            file.set_len(whole)?;
            file.seek(SeekFrom::End(0))?;
            Ok((file, None))
        })
    }

    fn start(path: &Path, open: impl FnOnce(&Path) -> Result<(File, Option<TempPath>)>) -> Result<Self> {
        let attempt = || {
            let absolute = std::path::absolute(path)?;
            let folder = folder_of(&absolute);
            fs::create_dir_all(folder)?;
            let (file, draft) = open(folder)?;
            let paths = RelativePaths::new(folder)?;
            anyhow::Ok(Self { path: path.to_owned(), out: BufWriter::new(file), draft, paths })
        };
        attempt().with_context(|| cannot_write(path))
    }

    pub fn write(&mut self, record: &Record) -> Result<()> {
        let mut line = serde_json::to_vec(&self.record_json(record)?)?;
        line.push(b'\n');
        self.out.write_all(&line).with_context(|| cannot_write(&self.path))
    }

    /// Puts what was written on disk and returns the file's length in bytes.
    pub fn flush(&mut self) -> Result<u64> {
        let synced = self.out.flush().and_then(|()| self.out.get_ref().sync_data());
        synced.and_then(|()| self.out.stream_position()).with_context(|| cannot_write(&self.path))
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        drop(self.out);
        self.draft.map_or(Ok(()), |draft| draft.persist(&self.path)).with_context(|| cannot_write(&self.path))
    }

    fn record_json(&mut self, record: &Record) -> Result<Value> {
        let image_folder = self.path.with_file_name(format!("{}_images", stem(&self.path)));
        let images = record.images.iter().map(|image| self.paths.spell(&image.to_file(&image_folder)?));
        let images = images.collect::<Result<Vec<_>>>()?;
        let text_file = match &record.text {
            Some(TextView::File(path)) => Some(self.paths.spell(path)?),
            _ => None,
        };
        Ok(record.to_json(&images, text_file))
    }
}

impl Record {
    /// The record as a data file holds it, given how the paths of its images and text file are spelled.
    pub fn to_json(&self, images: &[String], text_file: Option<String>) -> Value {
        let text = match &self.text {
            Some(TextView::Inline(text)) => Some(text),
            _ => None,
        };
        let fields = [
            ("id", json!(Some(&self.id).filter(|id| !id.is_empty()))),
            ("image", one_or_list(images)),
            ("text", json!(text)),
            ("text_file", json!(text_file)),
            ("category", json!(self.category)),
            ("questions", self.questions.iter().map(question_json).collect()),
            ("relation", json!(Some(self.relation).filter(|&relation| relation != Relation::default()))),
            ("answer_map", json!(self.answer_map)),
            ("caption", json!(self.caption)),
            ("objects", json!(self.objects)),
            ("source", json!(self.source)),
            ("benchmark", json!(self.benchmark)),
        ];
        object(fields, &self.extra)
    }
}

impl Dataset {
    /// Writes every record to `path` after `edit`, and warns of images that are not there.
    pub fn save(&self, path: &Path, edit: impl Fn(&mut Record)) -> Result<()> {
        let mut writer = RecordWriter::create(path)?;
        let mut progress = Progress::new("Writing", self.len());
        let (mut missing, mut example) = (0, None);
        for record in self.iter() {
            let mut record = record?;
            edit(&mut record);
            writer.write(&record).with_context(|| record.origin.to_string())?;
            let is_missing = |image: &ImageSource| matches!(image, ImageSource::File(file) if !file.exists());
            if let Some(image) = record.images.into_iter().find(is_missing) {
                missing += 1;
                example.get_or_insert(image);
            }
            progress.advance(1);
        }
        if let Some(image) = example {
            progress.note(&format!(
                "warning: {missing} records name an image that is not there, such as {image}; \
                 --image-dir says where the images are"
            ));
        }
        writer.finish()
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

fn question_json(question: &Question) -> Value {
    let fields = [
        ("question", json!(question.question)),
        ("choices", json!(question.choices)),
        ("answer", one_or_list(&question.answer)),
        ("candidate", json!(question.candidate)),
        ("source_view", json!(question.source_view)),
    ];
    object(fields, &question.extra)
}

fn one_or_list(items: &[String]) -> Value {
    if let [one] = items { json!(one) } else { json!(items) }
}

/// The `fields` that hold something, then the `extra` ones.
fn object<const N: usize>(fields: [(&str, Value); N], extra: &Map<String, Value>) -> Value {
    let filled = fields.into_iter().filter(|(_, value)| !value.is_null() && *value != json!([]));
    let mut object: Map<_, _> = filled.map(|(name, value)| (name.to_owned(), value)).collect();
    for (name, value) in extra {
        object.entry(name).or_insert_with(|| value.clone());
    }
    object.into()
}
