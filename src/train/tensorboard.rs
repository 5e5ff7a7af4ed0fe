//! The numbers of `log.jsonl` as a TensorBoard event file.
//!
//! The file is a series of TFRecords, each an `Event` of TensorBoard's `event.proto`. The few fields that
//! scalars need are encoded here, which spares a protobuf compiler.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use serde_json::Value;

const PREFIX: &str = "events.out.tfevents.";
const SUFFIX: &str = ".samesight";

pub struct Events {
    path: PathBuf,
    file: File,
}

impl Events {
    /// Replaces the folder's event file by one with the lines of `log`, so that steps which a resumed run
    /// takes again do not show twice.
    pub fn open(folder: &Path, log: &Path) -> Result<Self> {
        // The name is new, as a running TensorBoard reads on from where it was in a file that it knows.
        let started = now();
        let path = folder.join(format!("{PREFIX}{started:.6}{SUFFIX}"));
        let attempt = || {
            let lines: Vec<Value> = fs::read_to_string(log)?.lines().flat_map(serde_json::from_str).collect();
            remove_earlier(folder)?;
            // The log has no clock times, so its steps are laid end to end up to now.
            let seconds = |line: &Value| line["seconds"].as_f64().unwrap_or_default();
            let mut time = started - lines.iter().map(seconds).sum::<f64>();
            let mut bytes = opening(time);
            for line in &lines {
                time += seconds(line);
                bytes.extend(scalars(time, line));
            }
            let mut file = File::create(&path)?;
            file.write_all(&bytes)?;
            anyhow::Ok(file)
        };
        Ok(Self { file: attempt().with_context(|| cannot_write(&path))?, path })
    }

    /// Adds each number of a log line, at its `step`.
    pub fn add(&mut self, line: &Value) -> Result<()> {
        self.file.write_all(&scalars(now(), line)).with_context(|| cannot_write(&self.path))
    }
}

fn remove_earlier(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        if name.to_str().is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX)) {
            fs::remove_file(folder.join(name))?;
        }
    }
    Ok(())
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

/// `file_version`, then a `session_log` with the `status` START, on which TensorBoard forgets later steps.
fn opening(time: f64) -> Vec<u8> {
    let version = event(time, 0).bytes(3, b"brain.Event:2");
    let start = event(time, 0).bytes(7, &Message::default().integer(1, 1).0);
    [record(&version.0), record(&start.0)].concat()
}

/// A `summary` whose every `value` has a `tag` and a `simple_value`.
fn scalars(time: f64, line: &Value) -> Vec<u8> {
    let mut summary = Message::default();
    for (name, value) in line.as_object().into_iter().flatten().filter(|(name, _)| *name != "step") {
        if let Some(number) = value.as_f64() {
            summary =
                summary.bytes(1, &Message::default().bytes(1, name.as_bytes()).float(2, number as f32).0);
        }
    }
    record(&event(time, line["step"].as_u64().unwrap_or_default()).bytes(5, &summary.0).0)
}

/// `wall_time` and `step`.
fn event(time: f64, step: u64) -> Message {
    Message::default().double(1, time).integer(2, step)
}

/// The length and the data, each followed by its masked CRC-32C.
fn record(data: &[u8]) -> Vec<u8> {
    let checksum =
        |bytes| crc_fast::crc32_iscsi(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
    let length = (data.len() as u64).to_le_bytes();
    [&length[..], &checksum(&length), data, &checksum(data)].concat()
}

/// A protobuf message. Each field starts with its number and, in the low three bits, its wire type.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn integer(self, field: u64, value: u64) -> Self {
        self.varint(field << 3).varint(value)
    }

    fn double(self, field: u64, value: f64) -> Self {
        self.varint(field << 3 | 1).raw(&value.to_le_bytes())
    }

    fn bytes(self, field: u64, value: &[u8]) -> Self {
        self.varint(field << 3 | 2).varint(value.len() as u64).raw(value)
    }

    fn float(self, field: u64, value: f32) -> Self {
        self.varint(field << 3 | 5).raw(&value.to_le_bytes())
    }

    fn varint(self, value: u64) -> Self {
        if value < 0x80 {
            self.raw(&[value as u8])
        } else {
            self.raw(&[value as u8 | 0x80]).varint(value >> 7)
        }
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }
}
