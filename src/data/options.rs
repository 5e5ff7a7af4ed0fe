//! Which data to read, and how.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use serde::{Deserialize, Serialize};

use super::layout::plain;

/// Which data to read, and how.
#[derive(Clone, Debug, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct DataOptions {
    /// A file or folder in any supported layout
    pub data: PathBuf,
    /// The data's layout, where it is not recognised
    #[arg(long, help_heading = "Data")]
    pub format: Option<Format>,
    /// The split to read, where the data has several, or `all`
    #[arg(long, help_heading = "Data")]
    pub split: Option<String>,
    /// Read a field from a column of your own, as in question=prompt,answer=label
    #[arg(long, value_name = "FIELD=COLUMN", value_delimiter = ',', help_heading = "Data")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub map: Vec<ColumnMap>,
    /// The folder that image paths start from [default: the data file's]
    #[arg(long, value_name = "DIR", help_heading = "Data")]
    pub image_dir: Option<PathBuf>,
    /// Use only the first N records
    #[arg(long, value_name = "N", help_heading = "Data")]
    pub limit: Option<usize>,
    /// Go on without the rows that cannot be used, and count them
    #[arg(long, help_heading = "Data")]
    #[serde(default)]
    pub skip_bad: bool,
}

impl DataOptions {
    /// All of `data`, in the layout that it is recognised to have.
    pub fn new(data: impl Into<PathBuf>) -> Self {
        Self { data: data.into(), ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Jsonl,
    Json,
    Csv,
    Tsv,
    Parquet,
    Vlmevalkit,
    Images,
    Pdf,
    Coco,
    Chartqa,
    Tabmwp,
    Scienceqa,
    Docvqa,
    Infovqa,
    Mathvista,
    Vstar,
    Aokvqa,
    #[value(alias = "sugarcrepe_pp")]
    SugarcrepePp,
}

/// One `FIELD=COLUMN` of `--map`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ColumnMap {
    pub field: String,
    pub column: String,
}

impl FromStr for ColumnMap {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (field, column) = text.split_once('=').context("write FIELD=COLUMN, as in question=prompt")?;
        let field = plain::field_name(field).with_context(|| {
            format!("`{field}` is not a field; write FIELD=COLUMN with one of {}", plain::FIELDS.join(", "))
        })?;
        ensure!(!column.trim().is_empty(), "name a column after `{field}=`");
        Ok(Self { field, column: column.trim().to_owned() })
    }
}

impl TryFrom<String> for ColumnMap {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<ColumnMap> for String {
    fn from(map: ColumnMap) -> Self {
        format!("{}={}", map.field, map.column)
    }
}
