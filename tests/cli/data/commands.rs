use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Desk, column, png};

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

#[test]
fn check_lists_every_bad_row_and_the_balance_of_the_rest() {
    let desk = Desk::new();
    let row = |image, answer| json!({"image": image, "question": "Up?", "answer": answer});
    let good = ["yes", "Yes", "yes", "no"].map(|answer| row("a.png", answer));
    let rows =
        good.into_iter().chain([row("broken.png", "no"), json!(5)]).chain(vec![row("gone.png", "no"); 30]);
    desk.images(&["a.png"]).write("broken.png", &png(0)[..40]).write("in.jsonl", lines(rows));
    let expected =
        ["yes 75.0%, no 25.0%", "row 5: cannot decode", "row 6: expected", "row 36: cannot read", "32 of 36"];
    desk.fail("check in.jsonl", &expected);
    desk.succeed("check in.jsonl --skip-bad");
    assert_eq!(column(&desk.convert("in.jsonl --skip-bad"), "/id"), json!(["1", "2", "3", "4"]));
}

#[test]
fn results_are_not_overwritten_unasked() {
    let desk = Desk::new();
    desk.write("in.jsonl", lines(["a", "b"].map(|text| json!({"text": text}))));
    for command in ["convert in.jsonl --out out.jsonl", "split in.jsonl --out parts"] {
        desk.succeed(command);
        desk.fail(command, &["--overwrite"]);
        desk.succeed(&format!("{command} --overwrite"));
    }
}

#[test]
fn split_keeps_copies_of_an_image_on_one_side() {
    let desk = Desk::new();
    let mut records = Vec::new();
    for shade in 0..20 {
        let [name, copy] = ["a", "copy"].map(|name| format!("{name}{shade}.png"));
        desk.write(&name, png(shade))
            .write(&copy, png(shade))
            .write(&format!("b{shade}.png"), png(100 + shade));
        let images = [json!(name), json!([copy, format!("b{shade}.png")]), json!(format!("b{shade}.png"))];
        records.extend(images.map(|image| json!({"id": image.to_string(), "image": image, "shade": shade})));
    }
    desk.write("in.jsonl", lines(records.clone())).write("reversed.jsonl", lines(records.into_iter().rev()));
    let shades = |arguments: &str| {
        desk.succeed(&format!("split {arguments} --out parts --val 0.1 --overwrite"));
        let of =
            |name| desk.read(&format!("parts/{name}.jsonl")).iter().map(|r| r["shade"].clone()).collect();
        ["train", "val", "test"].map::<_, HashSet<_>>(of)
    };
    let parts = shades("in.jsonl");
    assert_eq!(parts.each_ref().map(HashSet::len), [14, 2, 4]);
    assert_eq!(parts, shades("reversed.jsonl"));
    assert_ne!(parts, shades("in.jsonl --seed 1"));
    assert!(desk.succeed("check parts").contains("60 with an image"));
    desk.fail("split in.jsonl --out parts --overwrite", &["val.jsonl would overlap"]);
    desk.fail("split in.jsonl --out other --limit 3", &["about the same one"]);
    desk.fail("split in.jsonl --out other --test 20", &["such as 0.2"]);
}

#[test]
fn split_keeps_the_same_pixels_in_another_format_on_one_side() {
    let desk = Desk::new();
    let mut records = Vec::new();
    for shade in 0..20 {
        let [original, copy] = ["png", "bmp"].map(|extension| format!("{shade}.{extension}"));
        desk.write(&original, png(shade));
        image::open(desk.path(&original)).unwrap().into_rgb8().save(desk.path(&copy)).unwrap();
        records.extend([json!(original), json!([copy])].map(|image| json!({"image": image, "shade": shade})));
    }
    desk.write("in.jsonl", lines(records)).succeed("split in.jsonl --out parts --val 0.1");
    let shades = |name| {
        let records = desk.read(&format!("parts/{name}.jsonl"));
        records.iter().map(|record| record["shade"].clone()).collect::<HashSet<_>>().len()
    };
    assert_eq!(["train", "val", "test"].map(shades), [14, 2, 4]);
}
