//! The file of decisions: a header, then a JSON line per event, only ever added to.

use std::fs::{self, File, TryLockError};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::decision::Decision;
use super::subject::Subject;
use crate::output;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    samesight_review: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The record's id at the time, for a person who reads the file.
    pub id: String,
    #[serde(flatten)]
    pub subject: Subject,
    pub decision: Decision,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum Event {
    Decide(Entry),
    /// Takes back the latest decision about the subject.
    Undo(Subject),
}

/// The file, locked against other writers until the process ends in whatever way.
pub struct Journal {
    path: PathBuf,
    file: File,
    /// The bytes that hold confirmed events.
    length: u64,
}

impl Journal {
    /// Opens or starts the file, and returns the decisions that stand, the oldest first.
    pub fn open(path: &Path) -> Result<(Self, Vec<Entry>)> {
        let opened = File::options().read(true).write(true).create(true).truncate(false).open(path);
        let mut file = opened.with_context(|| {
            format!("cannot write {}; --decisions names another place for it", path.display())
        })?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another `samesight review` has {} open; use its page, or stop it", path.display())
            }
            locked => locked.with_context(|| format!("cannot lock {}", path.display()))?,
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).with_context(|| cannot_read(path))?;
        let (entries, whole) = replay(&bytes).with_context(|| cannot_read(path))?;

        let mut journal = Self { path: path.to_owned(), file, length: whole.len() as u64 };
        match whole.last() {
            None => journal.write(header().as_bytes()).and_then(|()| sync_folder_of(path))?,
            Some(b'\n') => journal.write(b"")?,
            Some(_) => journal.write(b"\n")?,
        }
        Ok((journal, entries))
    }

    /// Returns once `event` is on disk.
    pub fn append(&mut self, event: &Event) -> Result<()> {
        ensure!(
            fs::metadata(&self.path).is_ok_and(|found| found.len() == self.length),
            "something else has changed or removed {}; start `samesight review` again",
            self.path.display()
        );
        self.write((serde_json::to_string(event)? + "\n").as_bytes())
    }

    /// Puts `bytes` after the confirmed events, in place of any torn line.
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let mut attempt = || {
            self.file.set_len(self.length)?;
            self.file.seek(SeekFrom::End(0))?;
            self.file.write_all(bytes)?;
            self.file.sync_all()
        };
        let written = attempt();
        match written {
            Ok(()) => self.length += bytes.len() as u64,
            // The page will say that this was not saved, so a restart should not find it.
            Err(_) => drop(self.file.set_len(self.length)),
        }
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// The decisions that stand, read without disturbing a review in progress.
pub fn read(path: &Path) -> Result<Vec<Entry>> {
    ensure!(path.exists(), "there are no decisions in {}; review some records first", path.display());
    let attempt = || anyhow::Ok(replay(&fs::read(path)?)?.0);
    attempt().with_context(|| cannot_read(path))
}

/// The decisions that were not taken back, and `bytes` without a last line that a crash cut off.
fn replay(bytes: &[u8]) -> Result<(Vec<Entry>, &[u8])> {
    if header().as_bytes().starts_with(bytes) {
        return Ok((Vec::new(), &[]));
    }
    let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let first = lines.next().unwrap_or_default();
    let header: Header = serde_json::from_slice(first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(first))
        .ok()
        .context(r#"it is not a file of review decisions, which starts with {"samesight_review": 1}"#)?;
    let version = header.samesight_review;
    ensure!(version == VERSION, "it has format version {version}; upgrade samesight, which reads {VERSION}");

    let mut entries: Vec<Entry> = Vec::new();
    for (line, number) in lines.zip(2..).filter(|(line, _)| !line.trim_ascii().is_empty()) {
        match serde_json::from_slice(line) {
            Ok(Event::Decide(entry)) => entries.push(entry),
            Ok(Event::Undo(subject)) => {
                if let Some(latest) = entries.iter().rposition(|entry| entry.subject == subject) {
                    entries.remove(latest);
                }
            }
            Err(_) if !line.ends_with(b"\n") => return Ok((entries, &bytes[..bytes.len() - line.len()])),
            Err(_) => bail!("line {number} is not a decision; mend it, or delete it to lose only that one"),
        }
    }
    Ok((entries, bytes))
}

fn header() -> String {
    serde_json::json!(Header { samesight_review: VERSION }).to_string() + "\n"
}

/// A new file outlasts a power cut only once its folder is on disk too.
fn sync_folder_of(file: &Path) -> Result<()> {
    output::sync_folder(&std::path::absolute(file)?.with_file_name("."))
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(name: &str, decision: Decision) -> Entry {
        Entry { id: name.into(), subject: Subject { record: name.into(), views: None }, decision }
    }

    fn decisions(path: &Path) -> Vec<Entry> {
        Journal::open(path).unwrap().1
    }

    #[test]
    fn a_file_cut_at_any_byte_keeps_its_whole_lines_and_takes_more() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("decisions");
        let written = [entry("é", Decision::Accept), entry("b", Decision::Discard)];
        let mut journal = Journal::open(&path).unwrap().0;
        written.iter().for_each(|entry| journal.append(&Event::Decide(entry.clone())).unwrap());
        let bytes = fs::read(&path).unwrap();

        for cut in 0..bytes.len() {
            // A new file each time: a child that another test forks would share the old one's lock.
            let path = folder.path().join(cut.to_string());
            fs::write(&path, &bytes[..cut]).unwrap();
            let whole_lines = bytes[..=cut].iter().filter(|&&byte| byte == b'\n').count();
            let mut expected = written[..whole_lines.saturating_sub(1)].to_vec();
            let (mut journal, found) = Journal::open(&path).unwrap();
            assert_eq!(found, expected, "cut at {cut}");
            expected.push(entry("c", Decision::Accept));
            journal.append(&Event::Decide(entry("c", Decision::Accept))).unwrap();
            assert_eq!(read(&path).unwrap(), expected, "cut at {cut}");
        }
    }

    #[test]
    fn a_file_that_cannot_be_understood_is_refused_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        for (content, cause) in [
            (r#"{"image": "a.png"}"#, "not a file of review decisions"),
            ("{\"samesight_review\": 2}\n", "format version 2"),
            ("{\"samesight_review\": 1}\n\n{\"event\": \n{}\n", "line 3"),
        ] {
            let path = folder.path().join(cause);
            fs::write(&path, content).unwrap();
            let error = Journal::open(&path).map(drop).unwrap_err();
            assert!(error.root_cause().to_string().contains(cause), "{error:#}");
            assert_eq!(fs::read_to_string(&path).unwrap(), content);
        }
    }

    #[test]
    fn a_decision_is_not_confirmed_into_a_removed_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("decisions");
        let mut journal = Journal::open(&path).unwrap().0;
        fs::remove_file(&path).unwrap();
        assert!(journal.append(&Event::Decide(entry("a", Decision::Accept))).is_err());
        assert_eq!(decisions(&path), []);
    }
}
