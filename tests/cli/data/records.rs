use samesight::data::{DataOptions, Dataset, RecordWriter};
use serde_json::json;

use super::{Desk, column, png};

#[test]
fn every_field_survives() {
    let record = json!({
        "id": "bat-1", "image": ["a.png", "b.png"], "text": "a batter", "category": "action",
        "questions": [
            {"question": "Hit?", "answer": ["yes", "y"], "candidate": "no", "source_view": "text", "note": 1},
            {"question": "Which way?", "choices": ["towards", "away"], "answer": "away", "candidate": "away"}],
        "relation": "cycle", "answer_map": [["yes", "away"], ["no", "towards"]], "caption": "A game",
        "objects": [{"label": "bat", "bbox": [1.0, 2.0, 3.0, 4.0], "crowd": true}],
        "source": {"questions": "rules", "reviewed": true}, "benchmark": "chartqa", "mine": {"deep": [null]},
    });
    assert_eq!(Desk::new().json("in.jsonl", record.clone()).convert("in.jsonl"), [record]);
}

#[test]
fn answers_come_in_any_type_and_ids_default_to_the_line() {
    let lines = [
        r#"{"text": "t", "question": "q", "answer": 1200}"#,
        "",
        r#"{"text": "t", "question": "q", "answer": 0.0000001}"#,
        r#"{"text": "t", "Question": "q", "ANSWER": false}"#,
        r#"{"text": "t", "question": "q", "answers": [1, "one"]}"#,
        r#"{"text": "t", "question": "q", "answer": null}"#,
        r#"{"text": "t", "question": "q", "choices": ["cat", "dog"], "answer": "B"}"#,
        r#"{"text": "t", "question": "q", "choices": ["B", "A"], "answer": "A"}"#,
        r#"{"text": "t", "question": "q", "choices": ["True", "False"], "answer": true}"#,
        r#"{"text": "t", "question": "q", "choices": [2, 1], "answer": 1}"#,
    ];
    let records =
        Desk::new().write("in.jsonl", format!("\u{feff}{}", lines.join("\r\n"))).convert("in.jsonl");
    let answers = json!(["1200", "0.0000001", "no", ["1", "one"], null, "dog", "A", "True", "1"]);
    assert_eq!(column(&records, "/questions/0/answer"), answers);
    assert_eq!(column(&records[..2], "/id"), json!(["1", "3"]));
}

#[test]
fn each_bad_line_is_named_with_its_cause() {
    let cases = [
        (r#"{"text": "t""#, "not valid JSON"),
        (r#"{"text": "t", "answer": NaN}"#, "no NaN"),
        ("[1]", "expected an object"),
        (r#"{"question": "q"}"#, "there is no view"),
        (r#"{"text": "t", "id": 1}"#, "duplicate id `1`"),
        (r#"{"text": "t", "answer": "a"}"#, "no `question`"),
        (r#"{"text": "t", "text_file": "t.txt"}"#, "keep one"),
        (r#"{"text": "t", "questions": ["a", "b"], "answer_map": [["x"]]}"#, "each of the 2 questions"),
        (r#"{"text": "t", "question": "q", "choices": ["a1", "b1"], "answer": 1}"#, "answer_index"),
        (r#"{"text": "t", "question": "q", "choices": "a or b"}"#, "must be a list"),
        (r#"{"text": "t", "question": "q", "relation": "cycle"}"#, "needs a `candidate`"),
        (r#"{"text": "t", "relation": "same"}"#, "`equivalent`"),
        (r#"{"image": "https://example.com/a.png"}"#, "download the file"),
    ];
    let desk = Desk::new();
    for (line, cause) in cases {
        desk.write("in.jsonl", format!("{{\"text\": \"fine\"}}\n{line}\n"));
        desk.fail("convert in.jsonl --out out.jsonl", &["in.jsonl, row 2", cause, "--skip-bad"]);
        assert!(!desk.path("out.jsonl").exists());
    }
}

#[test]
fn windows_paths_and_data_addresses_find_their_images() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let address = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png(9)));
    let desk = Desk::new();
    desk.images(&["set/img/a.png"]).json("set/data.jsonl", json!({"image": ["img\\a.png", address]}));
    let images = &desk.convert("set")[0]["image"];
    assert_eq!([desk.image_bytes(&images[0]), desk.image_bytes(&images[1])], [png(0), png(9)]);
}

#[cfg(unix)]
#[test]
fn paths_stay_right_through_links() {
    use std::os::unix::fs::symlink;
    let desk = Desk::new();
    desk.images(&["real/img/a.png"]).write("far/down/below/keep", "");
    desk.json("real/set/data.jsonl", json!({"image": "../img/a.png"}));
    symlink(desk.path("real/set"), desk.path("set")).unwrap();
    symlink(desk.path("real/set/data.jsonl"), desk.path("link.jsonl")).unwrap();
    symlink(desk.path("far/down/below"), desk.path("out")).unwrap();
    for data in ["set", "link.jsonl"] {
        desk.succeed(&format!("convert {data} --out out/new/data.jsonl --overwrite"));
        assert_eq!(desk.read("out/new/data.jsonl")[0]["image"], "../../../../real/img/a.png");
        desk.succeed("check out/new");
    }
}

#[test]
fn appending_drops_a_line_that_was_cut_off() {
    let desk = Desk::new();
    desk.write("in.jsonl", r#"{"id": "b", "text": "é"}"#).write("out.jsonl", "{\"id\":\"a\"}\n{\"id\":");
    let record = Dataset::open(&DataOptions::new(desk.path("in.jsonl")), &[]).unwrap().get(0).unwrap();
    let mut writer = RecordWriter::append(&desk.path("out.jsonl")).unwrap();
    writer.write(&record).unwrap();
    assert_eq!(writer.flush().unwrap(), desk.path("out.jsonl").metadata().unwrap().len());
    assert_eq!(column(&desk.read("out.jsonl"), "/id"), json!(["a", "b"]));
}

#[test]
fn options_go_through_toml_as_their_flags() {
    let text = "data = \"d\"\nformat = \"sugarcrepe-pp\"\nmap = [\"question=prompt\"]\nskip-bad = true\n";
    assert_eq!(toml::to_string(&toml::from_str::<DataOptions>(text).unwrap()).unwrap(), text);
}
