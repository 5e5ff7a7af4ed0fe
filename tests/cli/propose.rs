//! Pairs written by a model: `data pairs --model`, and `eval` and `train` on bare images.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use assert_cmd::assert::Assert;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::mock::{Request, Server, error, says};

const TINY_MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/crates/model/tests/fixtures/llama/model");

/// A folder with `photos/`, and `boxed.jsonl` in which each photo has a caption and two dogs.
struct Project(TempDir);

impl Project {
    fn new(photos: u8) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.path("photos")).unwrap();
        let row = |index: u8| {
            let image = format!("photos/{index}.png");
            image::RgbImage::from_pixel(40, 40, image::Rgb([index, 0, 0]))
                .save(project.path(&image))
                .unwrap();
            let objects = [2, 22].map(|left| json!({"label": "dog", "bbox": [left, 10, 15, 20]}));
            json!({"image": image, "caption": format!("Photo {index} {{{{ about }}}}"), "objects": objects})
                .to_string()
        };
        fs::write(project.path("boxed.jsonl"), (0..photos).map(row).collect::<Vec<_>>().join("\n")).unwrap();
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, arguments: &str) -> Assert {
        let arguments = arguments.split(' ').map(|word| if word == "TINY" { TINY_MODEL } else { word });
        assert_cmd::cargo::cargo_bin_cmd!("samesight").current_dir(self.0.path()).args(arguments).assert()
    }

    fn served(&self, server: &Server, arguments: &str) -> Assert {
        self.run(&format!("{arguments} --model m --endpoint {} --retries 0", server.url))
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn records(&self, name: &str) -> Vec<Value> {
        self.text(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// All that was printed, with single spaces between the words.
fn printed(done: Assert) -> String {
    let output = done.get_output();
    String::from_utf8_lossy(&[&output.stderr[..], &output.stdout].concat())
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in {text}"));
}

fn prompt(request: &Request) -> &str {
    let content = &request.body["messages"][0]["content"];
    content.as_str().or(content[1]["text"].as_str()).unwrap()
}

fn has_image(request: &Request) -> bool {
    request.body["messages"][0]["content"].is_array()
}

fn pair(first: &str, answer: &str, second: &str, [follows, other, otherwise]: [&str; 3]) -> String {
    let pair = json!({"question_1": first, "answer_1": answer, "question_2": second, "answer_2": follows, "otherwise": [[other, otherwise]]});
    says(&format!("Here it is:\n```json\n{pair}\n```"))
}

/// Writes a pair about a door as it is asked to, deduces well, and cannot guess. Shown the image, it
/// says that every door is open and that nobody could walk through it.
fn capable(request: &Request) -> String {
    let text = prompt(request);
    if let Some((_, asks)) = text.split_once("Ask about ") {
        let door = format!("door number {}", asks.bytes().map(usize::from).sum::<usize>());
        let (first, second) =
            (format!("Is {door} open or closed?"), format!("Could one walk through {door}?"));
        return match text.contains("second answer \"yes\"") {
            true => pair(&first, "open", &second, ["yes", "closed", "no"]),
            false => pair(&first, "closed", &second, ["no", "open", "yes"]),
        };
    }
    if let Some((_, given)) = text.split_once("The right answer was: ") {
        let leads_to_yes = ["open", "away", "3", "left", "rain", "warm", "before"];
        return says(if leads_to_yes.iter().any(|answer| given.starts_with(answer)) {
            "Yes."
        } else {
            "No."
        });
    }
    says(match (has_image(request), text.contains("open or closed")) {
        (false, _) => "I cannot see an image.",
        (true, true) => "Open.",
        (true, false) => "No.",
    })
}

#[test]
fn a_capable_model_writes_balanced_pairs_within_the_forecast() {
    let (project, server) = (Project::new(4), Server::start(|request, _| capable(request)));
    let said = printed(
        project.served(&server, "data pairs boxed.jsonl --about kennels --out new/pairs.jsonl").success(),
    );
    assert_has(
        &said,
        &["in up to 184 requests", "6 of 6 examples", "kept 24 4 4 4 4 4 4", "second answer yes 12 2 2"],
    );
    let (pairs, requests) = (project.records("new/pairs.jsonl"), server.requests());
    assert!(requests.len() <= 184);
    assert_eq!(pairs[0]["source"], json!({"questions": "m", "reviewed": false}));
    assert_eq!(
        (&pairs[0]["image"], &pairs[0]["objects"][1]["label"]),
        (&json!("../photos/0.png"), &json!("dog"))
    );
    assert_eq!(pairs[0]["answer_map"], json!([["open", "yes"], ["closed", "no"]]));

    let writing = requests.iter().find(|request| has_image(request)).unwrap();
    assert_has(prompt(writing), &["Topic: kennels", " {{ about }}\n", "dog: 5, 25, 43, 75"]);
    assert_eq!(writing.body["response_format"]["json_schema"]["schema"]["required"][4], "otherwise");
    assert_has(
        &printed(project.served(&server, "data pairs boxed.jsonl --out new/pairs.jsonl").failure()),
        &["--overwrite"],
    );
}

#[test]
fn each_check_drops_its_own_kind_of_draft() {
    let project = Project::new(1);
    let server = Server::start(|request, _| {
        let text = prompt(request);
        let turn = text.split_once("this is number ").map_or("1", |(_, turn)| turn.trim_end_matches('.'));
        let yes = ["yes", "closed", "no"];
        match turn {
            _ if !has_image(request) && text.contains("stove") => says("Yes."),
            _ if !has_image(request) && text.starts_with("Is the shop") => says("Open."),
            _ if !has_image(request) && text.starts_with("Can one buy") => says("Yes."),
            _ if !has_image(request) => capable(request),
            "1" | "2" => pair("Is the gate open or closed?", "open", "Can one pass the gate?", yes),
            "3" => says("A dog."),
            "4" => pair("Is the open box open or closed?", "open", "Can one see inside?", yes),
            "5" => pair("How many dogs are there?", "3", "Are there more than 2 dogs?", ["yes", "2", "no"]),
            "6" => pair("Is the oven open or closed?", "open", "Is the stove white?", yes),
            "7" => pair("Is the shop open or closed?", "open", "Can one buy something?", yes),
            _ => error(400, "the image was turned down"),
        }
    });
    let command = "data pairs boxed.jsonl --form free --categories action --per-image 8 --out pairs.jsonl";
    let expected = "drafts 8 8 - a call failed 1 1 - malformed 1 1 - duplicate 1 1 - answer in the question 1 1 \
        - contradicts the boxes 1 1 - does not follow 1 1 - answerable blind 1 1 kept 1 1";
    let examples =
        ["the image was turned down", "malformed: A dog.", "boxes: How many dogs are there? (3) Are"];
    let said = printed(project.served(&server, command).success());
    assert_has(&said, &[expected]);
    assert_has(&said, &examples);
}

#[test]
fn a_category_that_loses_drafts_gets_more_of_them() {
    let project = Project::new(24);
    // An image's first draft in one category always fails.
    let server = Server::start(|request, _| match prompt(request) {
        text if text.contains("Ask about where things") && !text.contains("this is number") => says("No."),
        _ => capable(request),
    });
    project.served(&server, "data pairs photos --form free --concurrency 2 --out pairs.jsonl").success();
    let pairs = project.records("pairs.jsonl");
    let count = |category: &str| pairs.iter().filter(|pair| pair["category"] == category).count();
    assert!(count("spatial").abs_diff(count("action")) <= 3, "{} and {}", count("spatial"), count("action"));
}

#[test]
fn a_server_without_structured_output_and_a_model_that_cannot_deduce_still_give_pairs() {
    let project = Project::new(2);
    let server = Server::start(|request, _| match prompt(request) {
        _ if request.body.get("response_format").is_some() => error(400, "json_schema is not available"),
        _ if !has_image(request) => says("Maybe."),
        text if text.contains("List the main") => says("A man, a door and two cups."),
        text if text.contains("Reply with the question") => says("How many cups are in the image?"),
        _ => says("Two."),
    });
    let said = printed(
        project
            .served(&server, "data pairs photos --categories counting --per-image 2 --out p.jsonl")
            .success(),
    );
    assert_has(&said, &["0 of 6 examples", "refuses structured output", "Wrote 2 pairs about 2 images"]);
    assert_eq!(
        project.records("p.jsonl")[0]["questions"][0],
        json!({"question": "How many cups are in the image?", "answer": "2"})
    );
}

#[test]
fn a_schema_has_only_the_escapes_that_servers_know() {
    let project = Project::new(1);
    let server = Server::start(|request, _| {
        says(if prompt(request).contains("List the main") { "A cake." } else { "No." })
    });
    project.served(&server, "data pairs photos --form framed --categories temporal --out p.jsonl").failure();
    let pattern = |request: &Request| {
        Some(
            request
                .body
                .pointer("/response_format/json_schema/schema/properties/question/pattern")?
                .as_str()?
                .to_owned(),
        )
    };
    let patterns: String = server.requests().iter().filter_map(pattern).collect();
    assert_has(&patterns, &[r"^Is the (cake) (untouched or (half-eaten)|half-eaten or (untouched))\?$"]);
}

#[test]
fn an_interrupted_job_continues_to_the_same_file() {
    let (project, is_down) = (Project::new(6), Arc::new(AtomicBool::new(true)));
    let state = is_down.clone();
    let server = Server::start(move |request, _| {
        match state.load(Ordering::SeqCst) && prompt(request).contains("Photo 4") {
            true => error(401, "the key has expired"),
            false => capable(request),
        }
    });
    let command = |out: &str| format!("data pairs boxed.jsonl --concurrency 1 --out {out}");
    project.served(&server, &command("broken.jsonl")).failure();
    assert_eq!(project.records("broken.jsonl").len(), 24);
    is_down.store(false, Ordering::SeqCst);
    assert_has(
        &printed(project.served(&server, &command("broken.jsonl --about x")).failure()),
        &["other options"],
    );
    assert_has(
        &printed(project.served(&server, &command("broken.jsonl")).success()),
        &["after 4 records", "Wrote 36"],
    );
    project.served(&server, &command("whole.jsonl")).success();
    assert_eq!(project.text("broken.jsonl"), project.text("whole.jsonl"));
}

#[test]
fn templates_can_be_replaced_and_their_mistakes_are_named() {
    let (project, server) = (Project::new(1), Server::start(|request, _| capable(request)));
    project.run("data templates --out mine").success();
    let command = "data pairs photos --templates mine --form free --overwrite --out pairs.jsonl";
    let with = |name: &str, text: &str| {
        let (path, earlier) = (project.path(name), fs::read(project.path(name)).unwrap_or_default());
        fs::write(&path, text).unwrap();
        let done = project.served(&server, command);
        fs::write(path, earlier).unwrap();
        done
    };
    with("mine/free.jinja", "Be brief. Ask about {{ category.name }}").success();
    assert!(server.requests().iter().any(|request| prompt(request) == "Be brief. Ask about causal"));
    assert_has(&printed(with("mine/free.jinja", "{{ abuot }}").failure()), &["free.jinja", "undefined"]);
    let categories = project.text("mine/categories.toml").replace("{other}", "{another}");
    assert_has(
        &printed(with("mine/categories.toml", &categories).failure()),
        &["categories.toml", "{another} is not a slot"],
    );
    assert_has(&printed(with("mine/fre.jinja", "").failure()), &["fre.jinja would not be used"]);
    assert_has(
        &printed(project.run("data pairs boxed.jsonl --about x --out o.jsonl").failure()),
        &["need --model"],
    );
}

#[test]
fn an_audit_of_bare_images_headlines_contradictions_and_asks_nothing_twice() {
    let (project, server) = (Project::new(2), Server::start(|request, _| capable(request)));
    let said = printed(project.served(&server, "eval photos --out audit").success());
    assert_has(
        &said,
        &[
            "up to 98 requests; asking them takes up to 24 more",
            "contradicts itself on 100.0%",
            "not reviewed",
        ],
    );
    assert!(
        !said.contains("Robust accuracy") && project.text("audit/report.html").contains("Contradiction rate")
    );
    assert_eq!(project.records("audit/pairs.jsonl").len(), 12);

    let requests = server.requests().len();
    project.served(&server, "eval photos --out audit").success();
    assert_has(
        &printed(project.served(&server, "eval photos --per-image 2 --out audit").failure()),
        &["(per-image)"],
    );
    assert_has(
        &printed(project.served(&server, "eval audit/pairs.jsonl --about x --out b").failure()),
        &["questions of its own"],
    );
    fs::remove_file(project.path("audit/proposal.json")).unwrap();
    assert_has(&printed(project.served(&server, "eval photos --out audit").failure()), &["--overwrite"]);
    assert_eq!(server.requests().len(), requests);
}

#[test]
fn a_local_model_with_random_weights_is_held_to_the_frames() {
    let project = Project::new(4);
    let said =
        printed(project.run("data pairs boxed.jsonl --model TINY --form framed --out pairs.jsonl").success());
    assert_has(&said, &["malformed 0 "]);
    project.run("data check pairs.jsonl").success();

    // Two of these frames start alike, so that equal prompts are held to different patterns.
    let alike = "data pairs boxed.jsonl --model TINY --form framed --categories commonsense --per-image 4 --out alike.jsonl";
    project.run("data templates --out mine").success();
    let categories = project
        .text("mine/categories.toml")
        .replace("Is this scene {options}?", "Is this place a {options} one?");
    fs::write(project.path("mine/categories.toml"), categories).unwrap();
    assert_has(&printed(project.run(&format!("{alike} --templates mine"))), &["malformed 0 "]);
}

#[test]
fn training_on_bare_images_keeps_its_pairs_for_resuming() {
    let (project, server) = (Project::new(2), Server::start(|request, _| capable(request)));
    let train = format!(
        "train photos --model TINY --method pair --proposer m --proposer-endpoint {} --validation none --batch 2 --group 2 \
         --max-new-tokens 2 --out run",
        server.url
    );
    project.run(&format!("{train} --steps 1")).success();
    let (pairs, requests) = (project.text("run/pairs.jsonl"), server.requests().len());
    project.run("train --resume --steps 2 --out run").success();
    assert_eq!((project.text("run/pairs.jsonl"), server.requests().len()), (pairs, requests));
    assert_eq!(project.records("run/log.jsonl").len(), 2);
}
