//! TabMWP: `problems_SPLIT.json`, keyed by id, beside `tables/ID.png`.

use anyhow::Result;
use serde_json::Value;

use super::{Layout, show_unit};
use crate::data::Format;
use crate::data::row::Row;

pub(super) const LAYOUT: Layout = Layout {
    format: Format::Tabmwp,
    benchmark: Some("tabmwp"),
    recognises: |row| row.has(&["question", "table", "table_for_pd"]),
    image_folders: &["tables"],
    adapter: |_| Ok(Box::new(adapt)),
};

fn adapt(row: &mut Row) -> Result<()> {
    let id = row.required_text("id")?;
    if !row.has(&["image"]) {
        row.set("image", format!("{id}.png"));
    }
    row.set("id", id);

    let table = row.required_text("table")?;
    let cells = |line: &str| line.split('|').map(str::trim).collect::<Value>();
    row.set("table", table.lines().map(cells).collect::<Value>());
    // The authors number the columns of a table that has no header, such as a price list.
    if row.get("table_for_pd").get("Column 1").is_some() {
        row.set("table_has_header", false);
    }
    match row.text("table_title")? {
        Some(title) => {
            row.set("text", format!("{title}\n{table}"));
            row.set("table_title", title);
        }
        None => row.set("text", table),
    }

    row.rename("ans_type", "category");
    row.discard(&["solution", "table_for_pd", "row_num", "column_num"]);
    show_unit(row)?;
    row.nest_question(&["unit"]);
    Ok(())
}
