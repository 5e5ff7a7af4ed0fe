//! `samesight review`, driven as its page drives it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use image::{Rgb, RgbImage};
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder with `pairs.jsonl`: three pairs without ids, about `0.tiff` to `2.tiff`.
struct Folder(TempDir);

fn pair(index: u8) -> Value {
    json!({
        "image": format!("{index}.tiff"),
        "category": if index == 1 { "spatial" } else { "action" },
        "questions": [
            {"question": "Has the batter hit the ball?", "answer": "yes", "note": index},
            {"question": "Which way is the ball flying?", "choices": ["towards", "away"], "answer": "away"},
        ],
        "answer_map": [["yes", "away"], ["no", "towards"]],
        "source": {"questions": "some-model", "reviewed": false},
    })
}

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        (0..3).for_each(|index| folder.paint(index, index));
        folder.write(&[pair(0), pair(1), pair(2)]);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn paint(&self, index: u8, red: u8) {
        RgbImage::from_pixel(8, 4, Rgb([red, 0, 0])).save(self.path(&format!("{index}.tiff"))).unwrap();
    }

    fn write(&self, records: &[Value]) {
        fs::write(
            self.path("pairs.jsonl"),
            records.iter().map(|record| format!("{record}\n")).collect::<String>(),
        )
        .unwrap();
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_samesight"));
        command.current_dir(self.0.path()).args(["review", "pairs.jsonl"]).args(arguments);
        command
    }

    fn serve(&self) -> Page {
        let mut server =
            self.command(&["--port", "0"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let address = line.trim_start_matches("Open ").trim_end_matches('/').to_owned();
        let mut page = Page {
            server,
            address,
            client: Client::builder().no_proxy().build().unwrap(),
            screen: Value::Null,
        };
        page.send(json!({"action": "onward"}));
        page
    }

    fn export(&self) -> Vec<Value> {
        assert!(self.command(&["--export", "--overwrite"]).output().unwrap().status.success());
        let text = fs::read_to_string(self.path("reviewed/pairs.jsonl")).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    fn assert_refused(&self, arguments: &[&str], cause: &str) {
        let output = self.command(arguments).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && stderr.contains(cause), "{stderr}");
    }
}

/// A running server, which is killed at the end, and what it last showed.
struct Page {
    server: Child,
    address: String,
    client: Client,
    screen: Value,
}

impl Page {
    fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.address))
    }

    fn post(&self) -> RequestBuilder {
        self.client.post(format!("{}/api", self.address))
    }

    fn send(&mut self, command: Value) -> Value {
        let reply: Value = self.post().json(&command).send().unwrap().json().unwrap();
        if let Some(screen) = reply.get("screen") {
            self.screen = screen.clone();
        }
        reply
    }

    fn deciding(&self, decision: Value) -> Value {
        json!({"action": "decide", "subject": self.screen["card"]["subject"], "decision": decision})
    }

    fn decide(&mut self, decision: &str) -> Value {
        self.send(self.deciding(decision.into()))
    }

    fn editing(&self, field: &str, value: Value) -> Value {
        let mut wording = self.screen["card"]["wording"].clone();
        *wording.pointer_mut(field).unwrap() = value;
        self.deciding(json!({"edit": wording}))
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}

fn images(records: &[Value]) -> Vec<&str> {
    records.iter().map(|record| record["image"].as_str().unwrap()).collect()
}

#[test]
fn decisions_and_their_undoing_outlast_a_kill() {
    let folder = Folder::new();
    let original = fs::read(folder.path("pairs.jsonl")).unwrap();
    let mut page = folder.serve();
    page.decide("accept");
    page.send(page.editing("/questions/0/question", json!(" Did the batter connect? ")));
    page.decide("accept");
    drop(page);

    let mut page = folder.serve();
    assert_eq!(page.screen["card"], Value::Null);
    page.send(json!({"action": "undo"}));
    assert_eq!(page.screen["card"]["index"], 2);
    drop(page);

    let mut page = folder.serve();
    page.decide("discard");
    let counts = json!({"pending": 0, "accepted": 1, "edited": 0, "discarded": 1});
    assert_eq!(page.screen["categories"][0], json!(["action", counts]));
    let exported = folder.export();
    assert_eq!(images(&exported), ["../0.tiff", "../1.tiff"]);
    assert_eq!(exported[0]["source"], json!({"questions": "some-model", "reviewed": true}));
    assert_eq!(
        exported[1]["questions"][0],
        json!({"question": "Did the batter connect?", "answer": "yes", "note": 1})
    );
    assert_eq!((exported[0].get("edited"), &exported[1]["edited"]), (None, &json!(true)));
    assert_eq!(fs::read(folder.path("pairs.jsonl")).unwrap(), original);
}

#[test]
fn an_edit_is_checked_again() {
    let folder = Folder::new();
    let mut page = folder.serve();
    for (field, value) in [
        ("/questions/0/question", json!(" ")),
        ("/questions/0/answer", json!([])),
        ("/questions/1/answer", json!(["up"])),
        // The map still pairs yes with away.
        ("/questions/0/answer", json!(["no"])),
        ("/questions/1/choices", json!(["nearer", "away"])),
        ("/answer_map/0", json!(["yes"])),
    ] {
        let mut command = page.editing(field, value);
        command["confirmed"] = true.into();
        let reply = page.send(command);
        assert!(reply["error"].is_string(), "{field}: {reply}");
    }

    let mut command =
        page.editing("/questions/1/question", json!("Is the ball that flies away going towards or away?"));
    assert!(page.send(command.clone())["confirm"].is_string());
    folder.assert_refused(&["--export"], "has been accepted yet");
    command["confirmed"] = true.into();
    assert_eq!(page.send(command)["screen"]["counts"]["edited"], 1);
}

#[test]
fn a_decision_follows_its_record_and_lapses_when_that_changes() {
    let folder = Folder::new();
    let mut page = folder.serve();
    (0..3).for_each(|_| drop(page.decide("accept")));
    let mut relabelled = pair(1);
    relabelled["questions"][0]["question"] = "Has the batter missed the ball?".into();
    folder.write(&[pair(2), relabelled, pair(0), pair(0)]);
    assert!(page.send(json!({"action": "previous"}))["error"].as_str().unwrap().contains("was rewritten"));
    drop(page);

    folder.paint(2, 255);
    assert_eq!(images(&folder.export()), ["../0.tiff"]);
    assert!(folder.serve().screen["warning"].as_str().unwrap().contains("2 of the records"));
    folder.paint(2, 2);
    assert_eq!(images(&folder.export()), ["../2.tiff", "../0.tiff"]);
}

#[test]
fn a_record_without_its_image_can_only_be_discarded() {
    let folder = Folder::new();
    fs::remove_file(folder.path("0.tiff")).unwrap();
    let mut page = folder.serve();
    assert!(page.screen["card"]["warning"].as_str().unwrap().contains("0.tiff"));
    assert!(page.decide("accept")["error"].is_string());
    assert_eq!(page.decide("discard")["screen"]["counts"]["discarded"], 1);
}

#[test]
fn nothing_is_replaced_unasked() {
    let folder = Folder::new();
    let mut page = folder.serve();
    page.decide("accept");
    folder.assert_refused(&["--port", "0"], "another `samesight review`");
    assert!(page.send(json!({"action": "export"}))["screen"].is_object());
    assert!(page.send(json!({"action": "export"}))["confirm"].is_string());
    folder.assert_refused(&["--export"], "already exists");
    for own in ["./pairs.jsonl", "pairs.jsonl.review"] {
        folder.assert_refused(&["--export", "--overwrite", "--out", own], "would replace");
    }
}

#[test]
fn it_serves_its_own_page_and_its_own_images_only() {
    let folder = Folder::new();
    let mut page = folder.serve();
    assert!(page.address.starts_with("http://127.0.0.1:"));
    let url = page.screen["card"]["images"][0]["url"].as_str().unwrap().to_owned();
    let png = page.get(&url).send().unwrap().bytes().unwrap();
    assert_eq!(image::load_from_memory_with_format(&png, image::ImageFormat::Png).unwrap().width(), 8);

    let status = |request: RequestBuilder| request.send().unwrap().status().as_u16();
    for path in ["/0.tiff", "/pairs.jsonl", "/images/..%2F0.tiff/0", &url.replace("/0?", "/1?")] {
        assert_eq!(status(page.get(path)), 404, "{path}");
    }
    assert_eq!(status(page.get(&url).header("host", "localhost:9000")), 200);
    let accept = page.deciding("accept".into());
    for (name, value) in [
        ("host", "site.example"),
        ("host", "localhost.site.example"),
        ("origin", "http://site.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(status(page.get(&url).header(name, value)), 403, "{value}");
        assert_eq!(status(page.post().json(&accept).header(name, value)), 403, "{value}");
    }
    assert_eq!(status(page.post().header("content-type", "text/plain").body(accept.to_string())), 403);
    assert_eq!(page.send(json!({"action": "onward"}))["screen"]["counts"]["pending"], 3);
}
