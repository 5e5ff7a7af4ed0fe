//! Reading a file of predictions a record at a time, in any order, and writing one.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::case::Answered;
use super::prediction::{self, Prediction};
use crate::data::{ImageSource, Relation, RelativePaths};

/// Pairs grow with the square of this.
const MAX_EQUIVALENT_QUESTIONS: usize = 1000;
const EMBEDDED_IMAGES: &str = "images";
const MAX_LINE_BYTES: u64 = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Where the lines are.
#[derive(Clone)]
pub(super) enum Store {
    File(PathBuf),
    Memory(Arc<[u8]>),
}

trait Input: Read + Seek {}
impl<T: Read + Seek> Input for T {}

impl Store {
    fn open(&self) -> Result<BufReader<Box<dyn Input>>> {
        Ok(BufReader::new(match self {
            Self::File(path) => {
                Box::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?)
            }
            Self::Memory(bytes) => Box::new(Cursor::new(bytes.clone())),
        }))
    }

    fn place(&self, row: usize) -> String {
        match self {
            Self::File(path) => format!("{}, row {row}", path.display()),
            Self::Memory(_) => format!("prediction {row}"),
        }
    }

    /// What image paths are relative to.
    fn folder(&self) -> Result<PathBuf> {
        let Self::File(path) = self else { return Ok(PathBuf::new()) };
        let mut folder = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
        folder.pop();
        Ok(folder)
    }
}

/// A hash that stands for an id or a cluster, wide enough never to collide.
pub(super) type Key = [u8; 16];

pub(super) fn key(text: &str) -> Key {
    let mut key = Key::default();
    blake3::Hasher::new().update(text.as_bytes()).finalize_xof().fill(&mut key);
    key
}

/// The fields that say which record and cluster a line belongs to.
#[derive(Deserialize)]
struct Membership {
    #[serde(default, deserialize_with = "prediction::text_or_empty")]
    id: String,
    #[serde(default, deserialize_with = "prediction::text")]
    cluster: Option<String>,
    #[serde(default, deserialize_with = "prediction::texts")]
    image: Vec<String>,
}

struct Line {
    record: u32,
    row: u32,
    offset: u64,
}

/// An index of the lines of each record. Records are numbered in the order they first appear.
pub(super) struct PredictionFile {
    store: Store,
    folder: PathBuf,
    /// Sorted by record, then by row.
    lines: Vec<Line>,
    records: HashMap<Key, u32>,
    /// By record.
    clusters: Vec<Key>,
}

impl PredictionFile {
    pub fn index(store: Store) -> Result<Self> {
        let mut reader = store.open()?;
        let (mut lines, mut records, mut clusters) = (Vec::new(), HashMap::new(), Vec::new());
        let (mut bytes, mut offset) = (Vec::new(), 0);
        for row in 1.. {
            let place = || store.place(row as usize);
            let length = read_line(&mut reader, &mut bytes).with_context(place)?;
            if length == 0 {
                break;
            }
            if !content(&bytes).is_empty() {
                let Membership { id, cluster, image } = parse(&bytes).with_context(place)?;
                let id = id_or_row(id, row);
                let record = *records.entry(key(&id)).or_insert_with(|| {
                    let image = (!image.is_empty()).then(|| image.join("\n"));
                    clusters.push(key(&cluster.or(image).unwrap_or(id)));
                    clusters.len() as u32 - 1
                });
                lines.push(Line { record, row, offset });
            }
            offset += length;
        }
        lines.sort_by_key(|line| line.record);
        Ok(Self { folder: store.folder()?, store, lines, records, clusters })
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.clusters.len()
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.records.get(&key(id)).map(|&record| record as usize)
    }

    /// The records of each cluster, with clusters in the order they first appear.
    pub fn clusters(&self) -> impl Iterator<Item = Vec<usize>> + use<> {
        let mut first_records = HashMap::new();
        let mut order: Vec<(u32, u32)> = (0..)
            .zip(&self.clusters)
            .map(|(record, cluster)| (*first_records.entry(cluster).or_insert(record), record))
            .collect();
        order.sort_unstable();
        let mut order = order.into_iter().peekable();
        std::iter::from_fn(move || {
            let cluster = order.peek()?.0;
            let members = std::iter::from_fn(|| order.next_if(|next| next.0 == cluster));
            Some(members.map(|(_, record)| record as usize).collect())
        })
    }

    pub fn reader(&self) -> Result<RecordReader<'_>> {
        Ok(RecordReader { file: self, input: self.store.open()?, offset: 0, bytes: Vec::new() })
    }
}

pub(super) struct RecordReader<'a> {
    file: &'a PredictionFile,
    input: BufReader<Box<dyn Input>>,
    offset: u64,
    bytes: Vec<u8>,
}

impl RecordReader<'_> {
    pub fn read(&mut self, record: usize) -> Result<Answered> {
        let file = self.file;
        let start = file.lines.partition_point(|line| (line.record as usize) < record);
        let mut rows = Vec::new();
        for line in file.lines[start..].iter().take_while(|line| line.record as usize == record) {
            let row = line.row as usize;
            rows.push((row, self.read_prediction(line).with_context(|| file.store.place(row))?));
        }
        number_questions(&mut rows);
        rows.sort_by_key(|(_, prediction)| prediction.slot());
        let mut predictions = Vec::new();
        for (row, prediction) in rows {
            add(&mut predictions, prediction).with_context(|| file.store.place(row))?;
        }
        let paths = predictions.iter().map(|prediction| &prediction.image).find(|paths| !paths.is_empty());
        let images = paths
            .into_iter()
            .flatten()
            .map(|path| ImageSource::File(file.folder.join(path.replace('\\', "/"))));
        Ok(Answered { images: images.collect(), predictions })
    }

    fn read_prediction(&mut self, line: &Line) -> Result<Prediction> {
        // Unlike `seek`, this keeps the buffer when the lines follow each other.
        self.input.seek_relative(line.offset as i64 - self.offset as i64)?;
        self.offset = line.offset + read_line(&mut self.input, &mut self.bytes)?;
        let mut prediction = Prediction::from_fields(parse(&self.bytes)?)?;
        prediction.id = id_or_row(prediction.id, line.row);
        Ok(prediction)
    }
}

fn read_line(reader: &mut impl BufRead, bytes: &mut Vec<u8>) -> Result<u64> {
    bytes.clear();
    let length = reader.take(MAX_LINE_BYTES).read_until(b'\n', bytes)? as u64;
    ensure!(length < MAX_LINE_BYTES, "it is over {} MB; write one reply per line", MAX_LINE_BYTES >> 20);
    Ok(length)
}

fn content(line: &[u8]) -> &[u8] {
    line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii()
}

fn parse<T: DeserializeOwned>(line: &[u8]) -> Result<T> {
    let line =
        str::from_utf8(content(line)).map_err(|_| anyhow!("it is not UTF-8; save the file as UTF-8"))?;
    let cure = "each line must be one JSON object, with `id`, `question`, `gold` and `response`";
    ensure!(line.starts_with('{'), "{cure}");
    serde_json::from_str(line)
        .map_err(|error| anyhow!("{}; {cure}", error.to_string().replace("at line 1 column", "at column")))
}

fn id_or_row(id: String, row: u32) -> String {
    if id.is_empty() { row.to_string() } else { id }
}

/// Where a user's file gives no `question_index`, tells a record's questions apart by their text.
fn number_questions(rows: &mut [(usize, Prediction)]) {
    if rows.len() > 1 && rows.iter().all(|(_, prediction)| prediction.question_index == 0) {
        let mut indices = HashMap::new();
        for (_, prediction) in rows {
            let next = indices.len();
            let question = (prediction.question.clone(), prediction.choices.clone());
            prediction.question_index = *indices.entry(question).or_insert(next);
        }
    }
}

/// Adds a prediction to the sorted ones of its record. A later line takes a failed call's place.
fn add(predictions: &mut Vec<Prediction>, prediction: Prediction) -> Result<()> {
    let Prediction { id, question_index, .. } = &prediction;
    if let Some(earlier) = predictions.pop_if(|earlier| earlier.slot() == prediction.slot())
        && !earlier.failed()
    {
        bail!(
            "id {id:?} already has a reply to this question; give each line its own `id` or `question_index`"
        );
    }
    ensure!(
        prediction.relation != Relation::Equivalent || *question_index < MAX_EQUIVALENT_QUESTIONS,
        "id {id:?} has over {MAX_EQUIVALENT_QUESTIONS} equivalent questions; give unrelated ones their own `id`"
    );
    ensure!(
        prediction.answer_map.iter().all(|row| row.len() > *question_index),
        "`answer_map` has no answer for question {question_index}; give each row one answer per question"
    );
    predictions.push(prediction);
    Ok(())
}

/// Writes records' lines, with paths to their images.
pub(super) struct LineWriter<'a> {
    out: &'a mut dyn Write,
    /// Where embedded images are copied to, and how paths are spelt. `None` leaves images out.
    places: Option<(PathBuf, RelativePaths)>,
}

impl<'a> LineWriter<'a> {
    /// For the predictions file of `dir`, or for lines that stay in memory.
    pub fn new(out: &'a mut dyn Write, dir: Option<&Path>) -> Result<Self> {
        let places = dir.map(|dir| anyhow::Ok((dir.join(EMBEDDED_IMAGES), RelativePaths::new(dir)?)));
        Ok(Self { out, places: places.transpose()? })
    }

    pub fn write(&mut self, mut record: Answered) -> Result<()> {
        let locate = |image: &ImageSource| match (&mut self.places, image) {
            (Some((copies, paths)), _) => Some(image.to_file(copies).and_then(|file| paths.spell(&file))),
            (None, ImageSource::File(file)) => Some(Ok(file.to_string_lossy().into_owned())),
            (None, ImageSource::Embedded(_)) => None,
        };
        let paths = record.images.iter().filter_map(locate).collect::<Result<Vec<_>>>()?;
        for prediction in &mut record.predictions {
            prediction.image.clone_from(&paths);
            serde_json::to_writer(&mut *self.out, prediction)?;
            writeln!(self.out)?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.out.flush()?)
    }
}
