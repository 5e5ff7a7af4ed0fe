use super::*;
use crate::api::mock::{self, Server};

/// One token of a random model is often an answer to an open question, and one sample always closes.
const QUICK: &str = "--model TINY --max-new-tokens 1 --image-size 32";

/// `plain.jsonl` and `scrambled.jsonl`, which differ in their labels alone.
fn with_open_questions() -> Project {
    let project = Project::new();
    for (name, shift) in [("plain.jsonl", 0), ("scrambled.jsonl", 7)] {
        let open = |(index, record): (usize, Value)| {
            let questions: Vec<_> = ["Which colour?", "Which shade is it?"].iter().map(|question| {
                json!({"question": question, "answer": char::from(b'a' + ((index + shift) % 26) as u8), "solution": shift})
            }).collect();
            json!({"image": record["image"], "text": record["text"], "questions": questions, "relation": "independent"})
        };
        project.write(name, project.lines("data.jsonl").into_iter().enumerate().map(open));
    }
    project
}

#[test]
fn labels_change_neither_the_cycles_nor_the_gradients() {
    let project = with_open_questions();
    for options in ["--samples 1", "--no-filter"] {
        let cycles = |data: &str| {
            project
                .run(&format!("data cycles {data}.jsonl {QUICK} {options} --out cycles.jsonl --overwrite"));
            project.text("cycles.jsonl")
        };
        let plain = cycles("plain");
        assert!(plain.contains("\"candidate\"") && !plain.contains("\"answer\":"));
        assert_eq!(cycles("scrambled"), plain);
    }

    let methods = [
        ("cycle --samples 1 --refresh-every 2", true),
        ("vote", true),
        ("vote --voters text", true),
        ("accuracy", false),
    ];
    for (method, is_label_free) in methods {
        let train = |data: &str| {
            let schedule = "--steps 4 --batch 4 --group 200 --validate-every 1 --patience 2";
            project.run(&format!(
                "train {data}.jsonl {QUICK} --method {method} {schedule} --out run --overwrite"
            ));
            let norms: Vec<f64> = project
                .lines("run/log.jsonl")
                .iter()
                .map(|line| line["grad_norm"].as_f64().unwrap())
                .collect();
            assert!(norms.iter().any(|&norm| norm > 0.0), "{method} had no gradient");
            (norms, project.weights("run"))
        };
        assert_eq!(train("plain") == train("scrambled"), is_label_free, "{method}");
    }
}

#[test]
fn gold_answers_become_candidates_only_on_request() {
    let project = with_open_questions();
    project.run(&format!(
        "data cycles plain.jsonl {QUICK} --no-filter --gold-candidates --backward text --out cycles.jsonl"
    ));
    let first = &project.lines("cycles.jsonl")[0];
    assert_eq!((&first["relation"], &first["questions"][0]["candidate"]), (&json!("cycle"), &json!("a")));
    assert!(!project.text("cycles.jsonl").contains("\"source_view\":\"image\""));

    project.run(&format!(
        "train cycles.jsonl {QUICK} --method cycle --paths cross --steps 1 --validation plain.jsonl --out run"
    ));
    let line = &project.lines("run/log.jsonl")[0];
    assert!(line["reward_text_to_image"].is_number() && line["reward_text_to_text"].is_null());
    project.assert_refused(
        &format!("train cycles.jsonl {QUICK} --method cycle --refresh-every 5 --out other"),
        &["finished cycles"],
    );
}

#[test]
fn a_job_continues_after_a_failure() {
    let project = Project::new();
    let server = Server::start(|_, _| mock::says("A plain square."));

    let failing_once = Server::start(|_, earlier| match earlier {
        9 => mock::error(500, "busy"),
        _ => mock::says("A plain square."),
    });
    // One connection makes batches of eight.
    let describe = |server: &Server, out: &str| {
        format!(
            "data describe images --model m --endpoint {} --concurrency 1 --retries 0 --out {out}",
            server.url
        )
    };
    project.run(&describe(&server, "whole.jsonl"));
    project.assert_refused(&describe(&failing_once, "resumed.jsonl"), &["the same command continues"]);
    assert_eq!(project.lines("resumed.jsonl").len(), 8);
    project.assert_refused(&describe(&server, "resumed.jsonl"), &["another model"]);

    // As if it had been killed in the middle of a line.
    fs::write(project.path("resumed.jsonl"), project.text("resumed.jsonl") + "{\"id\":").unwrap();
    project.run(&describe(&failing_once, "resumed.jsonl"));
    assert_eq!(project.text("resumed.jsonl"), project.text("whole.jsonl"));
    assert_eq!(failing_once.requests().len(), 12 + 4, "only the failed batch is sent again");
    assert_eq!(project.lines("whole.jsonl")[0]["source"]["text"], "m");
    project.assert_refused(&describe(&server, "whole.jsonl"), &["--overwrite"]);
    project.assert_refused("data describe . --model TINY --out data.jsonl --overwrite", &["is the input"]);
}

#[test]
fn a_served_model_makes_cycles_from_bare_views_and_each_filter_is_counted() {
    let project = Project::new();
    project.write("bare.jsonl", [json!({"image": "images/0.png", "text": "Spain | 42"})]);
    let server = Server::start(|request, _| {
        let body = request.body.to_string();
        let (has_image, has_text) = (body.contains("image_url"), body.contains("Spain | 42"));
        mock::says(match () {
            () if body.contains("Name one number") => "42",
            () if body.contains("Name one item") => "Spain",
            () if body.contains("answer is \\\"42") && has_image => "What is the value of Spain?",
            () if body.contains("answer is \\\"42") => "What is six times seven?",
            () if body.contains("Write a short question") && has_image => "Which is Spain here?",
            () if body.contains("Write a short question") => "Which country is listed last?",
            () if body.contains("six times") || has_text => "42",
            () => "7",
        })
    });
    let printed = project.run(&format!(
        "data cycles bare.jsonl --model m --endpoint {} --samples 2 --out cycles.jsonl",
        server.url
    ));
    for count in ["1  leak the answer", "1  do not close", "1  need no view", "Kept 1 written"] {
        assert!(printed.contains(count), "{printed}");
    }
    let cycle = project.text("cycles.jsonl");
    assert!(
        cycle.contains("What is the value of Spain?") && cycle.contains("\"views_disagree\":true"),
        "{cycle}"
    );
}

#[test]
fn an_open_question_that_closes_is_asked_about_other_rows_and_settles_its_partner() {
    let project = Project::new();
    let server = Server::start(|request, _| {
        let body = request.body.to_string();
        mock::says(match () {
            () if !body.contains("Spain | 42") => "I cannot tell.",
            () if body.contains("score of Spain") => "42",
            () if body.contains("score of Peru") => "7",
            () if body.contains("Spain or Peru") => "Spain",
            () => "No",
        })
    });
    let cycles = |[value, verdict]: [&str; 2]| {
        let text = "Country | Score\nSpain | 42\nPeru | 7\nChad | 9";
        let lookup = json!({"text": text, "answer_map": [["42", "yes"], ["7", "no"], ["9", "no"]], "questions": [
            {"question": "What is the score of Spain?", "answer": value},
            {"question": "Does Spain have 42?", "answer": verdict}]});
        project.write(
            "table.jsonl",
            [lookup, json!({"text": text, "question": "Which is higher, Spain or Peru?"})],
        );
        let model = format!("--model m --endpoint {} --samples 1 --drafts 0", server.url);
        project.run(&format!("data cycles table.jsonl {model} --out cycles.jsonl --overwrite"));
        project.lines("cycles.jsonl")
    };
    let made = cycles(["42", "yes"]);
    assert_eq!(cycles(["9", "no"]), made);

    let has = |question: &str, candidate: &str, mark: &str| {
        let wanted = json!({"question": question, "candidate": candidate, "source_view": "text", mark: true});
        made[0]["questions"].as_array().unwrap().contains(&wanted)
    };
    assert!(has("What is the score of Spain?", "42", "given"), "{made:?}");
    assert!(has("What is the score of Peru?", "7", "variant"), "{made:?}");
    assert!(has("Does Spain have 42?", "yes", "implied"), "the model's own no must not count: {made:?}");
    assert!(has("Does Peru have 42?", "no", "implied"), "{made:?}");
    assert!(!made[1].to_string().contains("Chad?"), "a choice between two has no variants: {made:?}");
}
