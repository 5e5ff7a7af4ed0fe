use samesight::data::{DataOptions, Dataset};
use serde_json::json;

use super::{Desk, column};

#[test]
fn files_beside_images_are_their_text_views() {
    let desk = Desk::new();
    desk.images(&["f/a.png", "f/b.JPG", "f/sub/c.png", "f/a_files/logo.png", "f/.hidden.png"]);
    desk.write("f/a.html", "<script>no</script><p>Mug</p>").write("f/a.txt", "second");
    desk.write("f/b.csv", "\u{feff}Land;Share\r\nSpain;1,5\r\n").write("f/photo.heic", "");
    let records = desk.convert("f");
    assert_eq!(column(&records, "/id"), json!(["a.png", "b.JPG", "sub/c.png"]));
    assert_eq!(records[1]["table"], json!([["Land", "Share"], ["Spain", "1,5"]]));
    assert!(desk.succeed("check f").contains("a.txt, photo.heic"));

    let converted = Dataset::open(&DataOptions::new(desk.path("out.jsonl")), &[]).unwrap();
    let texts: Vec<_> = converted.iter().map(|record| record.unwrap().text_view().unwrap()).collect();
    assert_eq!(texts, [Some("Mug".into()), Some("Land;Share\nSpain;1,5".into()), None]);
}

#[test]
fn an_image_folder_with_metadata_has_splits() {
    let desk = Desk::new();
    desk.images(&["f/train/a.png", "f/validation/b.png"]);
    desk.write("f/train/metadata.csv", "file_name,question\na.png,A?\n");
    desk.write("f/validation/metadata.csv", "file_name,question\nb.png,B?\n");
    assert_eq!(column(&desk.convert("f --split val"), "/image"), json!(["f/validation/b.png"]));
    assert_eq!(column(&desk.convert("f"), "/id"), json!(["train/2", "validation/2"]));
    desk.fail("check f --split test", &["it has train, validation"]);
    desk.fail("check f/train/metadata.csv --split test", &["has no splits"]);
}

#[test]
fn the_preferred_split_is_taken_from_files_or_from_a_field() {
    let desk = Desk::new();
    desk.write("f/train.jsonl", r#"{"text": "train"}"#).write("f/dev.jsonl", r#"{"text": "dev"}"#);
    desk.write("one.csv", "text,Split\nnone,\ntrain,train\ndev,dev\n");
    for data in ["f", "one.csv"] {
        let options = DataOptions { limit: Some(1), ..DataOptions::new(desk.path(data)) };
        let first =
            |preferred| Dataset::open(&options, preferred).map(|data| data.get(0).unwrap().text_view());
        assert_eq!(first(&["test", "val", "dev"]).unwrap().unwrap().unwrap(), "dev");
        assert_eq!(first(&["train"]).unwrap().unwrap().unwrap(), "train");
        assert!(first(&["test"]).unwrap_err().to_string().contains("choose one with --split"));
    }
}

#[test]
fn what_is_no_data_is_refused_with_a_way_on() {
    let desk = Desk::new();
    desk.write("f/a.jsonl", "")
        .write("f/b.jsonl", "")
        .write("book.xlsx", "PK")
        .write("rows.txt", "text\nt\n");
    desk.fail("check f", &["name the file to read: a.jsonl, b.jsonl"]);
    desk.fail("check f/a.jsonl", &["holds no records"]);
    desk.fail("check book.xlsx", &["save it as CSV"]);
    desk.fail("check missing", &["cannot read missing"]);
    desk.fail("check rows.txt", &["--format"]);
    desk.succeed("check rows.txt --format csv");
}
