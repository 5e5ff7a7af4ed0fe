use samesight::data::{DataOptions, Dataset};
use serde_json::{Value, json};

use super::{Desk, column};

#[test]
fn coco_joins_captions_and_boxes() {
    let desk = Desk::new();
    let images = json!([{"id": 7, "file_name": "7.jpg", "width": 4, "height": 3}]);
    let captions = json!([{"image_id": 7, "caption": "A cat. "}, {"image_id": 7, "caption": "A pet."}]);
    let boxes = json!([{"image_id": 7, "category_id": 2, "bbox": [0, 1, 2, 2], "iscrowd": 1}]);
    desk.images(&["c/train2017/7.jpg"]).json("c/annotations/captions_val2017.json", json!({"images": []}));
    desk.json("c/annotations/captions_train2017.json", json!({"images": images, "annotations": captions}));
    let instances = json!({"images": images, "annotations": boxes, "categories": [{"id": 2, "name": "cat"}]});
    desk.json("c/annotations/instances_train2017.json", instances);
    let expected = [json!({
        "id": "7", "image": "c/train2017/7.jpg", "caption": "A cat.\nA pet.", "width": 4, "height": 3,
        "objects": [{"label": "cat", "bbox": [0.0, 1.0, 2.0, 2.0], "crowd": true}],
    })];
    assert_eq!(desk.convert("c --split train"), expected);
    assert_eq!(desk.convert("c/train2017"), expected);
}

#[test]
fn chartqa_has_its_table_where_there_is_one() {
    let desk = Desk::new();
    desk.images(&["c/test/png/a.png", "c/test/png/b.png"]).write("c/test/tables/a.csv", "x,\"y, z\"\n1,2\n");
    desk.json("c/test/test_human.json", json!([{"imgname": "a.png", "query": "A?", "label": "[1, 2]"}]));
    desk.json("c/test/test_augmented.json", json!([{"imgname": "b.png", "query": "B?", "label": "2"}]));
    let records = desk.convert("c");
    assert_eq!(column(&records, "/category"), json!(["augmented", "human"]));
    let expected = json!({
        "id": "test_human-1", "image": "c/test/png/a.png", "text_file": "c/test/tables/a.csv", "category": "human",
        "questions": [{"question": "A?", "answer": "[1, 2]"}], "benchmark": "chartqa",
        "table": [["x", "y, z"], ["1", "2"]],
    });
    assert_eq!(records[1], expected);
}

#[test]
fn tabmwp_shows_the_title_and_never_the_solution() {
    let desk = Desk::new();
    let problem = json!({
        "question": "Cost?", "choices": null, "answer": "3", "unit": "$", "table_title": "Prices",
        "table": "pen | $3", "table_for_pd": {"Column 1": ["pen"]}, "solution": "It is 3",
    });
    desk.images(&["t/tables/5.png"]).json("t/problems_dev.json", json!({"5": problem}));
    let expected = json!({
        "id": "5", "image": "t/tables/5.png", "text": "Prices\npen | $3", "benchmark": "tabmwp",
        "questions": [{"question": "Cost? (Unit: $)", "answer": "3", "unit": "$"}],
        "table": [["pen", "$3"]], "table_title": "Prices", "table_has_header": false,
    });
    assert_eq!(desk.convert("t"), [expected]);
}

#[test]
fn scienceqa_reads_its_captions_and_never_the_lecture() {
    let problem = |image: Value, split: &str| {
        json!({"question": "Q?", "choices": ["1", "0"], "answer": 1, "hint": "Look.", "image": image,
               "subject": "science", "lecture": "LEAK", "solution": "LEAK", "split": split})
    };
    let desk = Desk::new();
    let problems =
        [problem("image.png".into(), "test"), problem(Value::Null, "test"), problem(Value::Null, "train")];
    desk.json("s/qa/problems.json", json!({"1": problems[0], "2": problems[1], "3": problems[2]}));
    desk.images(&["s/qa/images/test/1/image.png"])
        .json("s/captions.json", json!({"captions": {"1": "A map."}}));
    desk.json(
        "s/qa/ocrs.json",
        json!({"texts": {"1": r#"[([[1, 2]], 'Ohio', 0.9), ([[3, 4]], "it's", 1e-05)]"#}}),
    );
    let records = desk.convert("s --split test");
    assert_eq!(column(&records, "/text"), json!(["A map.\nText in the image: Ohio; it's", "Look."]));
    assert_eq!(column(&records, "/questions/0/question"), json!(["Context: Look.\nQ?", "Q?"]));
    assert_eq!(column(&records, "/questions/0/answer"), json!(["0", "0"]));
    assert!(!json!(records).to_string().contains("LEAK"));
    desk.succeed("check s");
}

#[test]
fn docvqa_and_infovqa_are_evaluated_on_the_split_with_answers() {
    let desk = Desk::new();
    let question = json!({"questionId": 3, "question": "Who?", "image": "documents/a.png"});
    desk.images(&["d/spdocvqa_images/a.png", "i/infographicsvqa_images/b.jpeg"]);
    desk.json("d/qas/test_v1.0.json", json!({"dataset_name": "docvqa", "data": [question]}));
    let mut labelled = question;
    labelled["answers"] = json!(["Ann", "ann b"]);
    desk.json("d/qas/val_v1.0_withQT.json", json!({"data": [labelled]}));
    let record = Dataset::open(&DataOptions::new(desk.path("d")), &["test", "val"]).unwrap().get(0).unwrap();
    assert_eq!((record.benchmark.unwrap(), record.questions[0].answer.len()), ("docvqa".into(), 2));
    desk.succeed("check d");

    let question = json!({"questionId": 4, "question": "Q?", "image_local_name": "b.jpeg", "answers": ["2"]});
    desk.json("i/infographicsVQA_val_v1.0.json", json!({"data": [question]}));
    let expected = json!({"id": "4", "image": "i/infographicsvqa_images/b.jpeg", "benchmark": "infovqa",
                          "questions": [{"question": "Q?", "answer": "2"}]});
    assert_eq!(desk.convert("i"), [expected]);
}

#[test]
fn mathvista_and_aokvqa_keep_what_their_metrics_need() {
    let desk = Desk::new();
    let problem = json!({"pid": "1", "question": "Q?", "image": "images/1.jpg", "choices": null, "unit": "g",
                         "precision": 1.0, "answer": "1.2", "question_type": "free_form", "answer_type": "float"});
    let expected = json!({"question": "Q? (Unit: g)", "answer": "1.2", "precision": 1, "answer_type": "float",
                          "question_type": "free_form", "unit": "g"});
    assert_eq!(desk.json("m/testmini.json", json!({"1": problem})).convert("m")[0]["questions"][0], expected);

    let problem = json!({"split": "val", "image_id": 42, "question_id": "x", "question": "Q?", "choices": ["a", "b"],
                         "correct_choice_idx": 1, "direct_answers": ["b", "c"], "difficult_direct_answer": false});
    desk.images(&["coco/val2017/000000000042.jpg"]).json("aokvqa/aokvqa_v1p0_val.json", json!([problem]));
    let record = &desk.convert("aokvqa")[0];
    let expected = json!({"question": "Q?", "choices": ["a", "b"], "answer": "b", "direct_answers": ["b", "c"],
                          "difficult_direct_answer": false});
    assert_eq!(
        (&record["questions"][0], &record["image"]),
        (&expected, &json!("coco/val2017/000000000042.jpg"))
    );
}

#[test]
fn vstar_options_are_parsed_or_shuffled() {
    let desk = Desk::new();
    for number in 0..12 {
        let name = format!("v/direct_attributes/sa_{number}");
        desk.images(&[&format!("{name}.jpg")]);
        desk.json(&format!("{name}.json"), json!({"question": "Q?", "options": ["right", "wrong"]}));
    }
    let records = desk.convert("v");
    assert_eq!(column(&records, "/questions/0/answer"), json!(vec!["right"; 12]));
    let first = records.iter().filter(|record| record["questions"][0]["choices"][0] == "right").count();
    assert!((1..12).contains(&first));

    let text = "Colour?\n(A) red\n(B) blue\nAnswer with the option's letter from the given choices directly.";
    let row = json!({"image": "direct_attributes/sa_0.jpg", "text": text, "question_id": "0", "label": "B"});
    let expected = json!([[{"question": "Colour?", "choices": ["red", "blue"], "answer": "blue"}]]);
    assert_eq!(column(&desk.json("v/test_questions.jsonl", row).convert("v"), "/questions"), expected);
}

#[test]
fn sugarcrepe_makes_pairs_that_one_letter_cannot_win() {
    let row = |id| json!({"id": id, "filename": "a.jpg", "caption": "T1", "caption2": "T2", "negative_caption": "F"});
    let desk = Desk::new();
    desk.images(&["photos/a.jpg"]).json("s/data/swap_obj.json", (0..20).map(row).collect());
    let records = desk.convert("s --image-dir photos");
    assert_eq!(records[0]["image"], "photos/a.jpg");
    assert_eq!(records[0]["answer_map"], json!([["T1", "T2"], ["F", "F"]]));
    assert_eq!(column(records[0]["questions"].as_array().unwrap(), "/answer"), json!(["T1", "T2"]));
    let is_false_first = |record: &Value, question: usize| record["questions"][question]["choices"][0] == "F";
    let orders: std::collections::HashSet<_> =
        records.iter().map(|record| [0, 1].map(|question| is_false_first(record, question))).collect();
    assert_eq!(orders.len(), 4);
}
