use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};
use samesight::data::ImageSource;
use samesight::remote::{EndpointOptions, connect};
use samesight::respond::{Decoding, Outcome, Prompt, Reply, Responder};
use serde_json::json;

use super::mock::{FAULTS, Server, error, fault, finished, http, says};

const GREEDY: Decoding = Decoding { temperature: 0.0, min_new_tokens: 0, max_new_tokens: 32 };

fn model(url: &str, concurrency: u16, retries: u32) -> Box<dyn Responder + Sync> {
    let options = EndpointOptions {
        endpoint: Some(url.to_owned()),
        concurrency,
        retries,
        ..EndpointOptions::default()
    };
    connect(&options, "tiny", Some(20)).unwrap().unwrap()
}

fn ask(model: &dyn Responder, texts: &[&str]) -> Result<Vec<Outcome>> {
    let prompt = |text: &&str| Prompt { text: (*text).to_owned(), seed: u64::MAX, ..Prompt::default() };
    model.respond(&texts.iter().map(prompt).collect::<Vec<_>>(), &GREEDY)
}

#[test]
fn a_call_follows_the_specification() -> Result<()> {
    let server = Server::start(|_, _| finished("Thr".into(), "length"));
    let reply = Reply { text: "Thr".to_owned(), truncated: true, prompt_tokens: 11, reply_tokens: 2 };
    assert_eq!(ask(&*model(&server.url, 1, 0), &["How many?"])?, [Ok(reply)]);
    let request = &server.requests()[0];
    assert!(request.head.starts_with("post /v1/chat/completions "));
    let messages = json!([{"role": "user", "content": "How many?"}]);
    assert_eq!(
        request.body,
        json!({"model": "tiny", "messages": messages, "max_tokens": 32, "temperature": 0.0, "seed": i32::MAX})
    );
    Ok(())
}

#[test]
fn images_go_upright_and_shrunk_but_never_enlarged() -> Result<()> {
    const TURNED_RIGHT: &[u8] = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let folder = tempfile::tempdir()?;
    let (sideways, small) = (folder.path().join("sideways.png"), folder.path().join("small.png"));
    let mut encoder = PngEncoder::new(std::fs::File::create(&sideways)?);
    encoder.set_exif_metadata(TURNED_RIGHT.to_vec())?;
    encoder.write_image(&[0; 80 * 40], 80, 40, ExtendedColorType::L8)?;
    image::RgbImage::new(5, 3).save(&small)?;

    let server = Server::start(|_, _| says("Yes"));
    let prompt = Prompt {
        images: [sideways, small].map(ImageSource::File).into(),
        text: "Same?".to_owned(),
        ..Prompt::default()
    };
    model(&server.url, 1, 0).respond(&[prompt], &GREEDY)?;
    let request = &server.requests()[0];
    for (index, size) in [(10, 20), (5, 3)].into_iter().enumerate() {
        let url = request.body["messages"][0]["content"][index]["image_url"]["url"].as_str().unwrap();
        let png = BASE64_STANDARD.decode(url.strip_prefix("data:image/png;base64,").unwrap())?;
        assert_eq!(image::load_from_memory(&png)?.into_rgb8().dimensions(), size);
    }
    assert_eq!(request.question(), "Same?");
    Ok(())
}

#[test]
fn calls_overlap_up_to_the_limit_and_keep_their_order() -> Result<()> {
    let (in_flight, most, trio) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)), Barrier::new(3));
    let seen = most.clone();
    let server = Server::start(move |request, earlier| {
        seen.fetch_max(in_flight.fetch_add(1, SeqCst) + 1, SeqCst);
        if earlier < 3 {
            trio.wait();
        }
        in_flight.fetch_sub(1, SeqCst);
        says(request.question())
    });
    let texts = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let replies: Vec<_> =
        ask(&*model(&server.url, 3, 0), &texts)?.into_iter().map(|reply| reply.unwrap().text).collect();
    assert_eq!((replies, most.load(SeqCst)), (texts.map(String::from).to_vec(), 3));
    Ok(())
}

#[test]
fn only_passing_faults_are_tried_again() -> Result<()> {
    let server = Server::start(|request, _| fault(request));
    let faults: Vec<_> = FAULTS.into_iter().filter(|&fault| fault != "silent").collect();
    assert!(ask(&*model(&server.url, 8, 1), &faults)?.iter().all(Result::is_err));
    for fault in faults {
        let tries = server.requests().iter().filter(|request| request.question() == fault).count();
        assert_eq!(tries, if matches!(fault, "400" | "thinking") { 1 } else { 2 }, "{fault}");
    }
    Ok(())
}

#[test]
fn retry_after_holds_back_the_next_call_too() -> Result<()> {
    let server = Server::start(
        |_, earlier| if earlier == 0 { http(429, "retry-after: 1\r\n", "") } else { says("Yes") },
    );
    let start = Instant::now();
    let outcomes = ask(&*model(&server.url, 1, 0), &["a", "b"])?;
    assert!(outcomes[0].is_err() && outcomes[1].is_ok());
    assert!(start.elapsed() >= Duration::from_secs(1));
    Ok(())
}

#[test]
fn refused_fields_are_left_out_from_then_on() -> Result<()> {
    let server = Server::start(|request, _| {
        match ["max_tokens", "temperature", "seed"].iter().find(|field| request.body.get(field).is_some()) {
            Some(field) => {
                error(400, &format!("Unsupported parameter: '{field}' is not supported with this model."))
            }
            None => says("Yes"),
        }
    });
    assert!(ask(&*model(&server.url, 1, 0), &["a", "b"])?.iter().all(Result::is_ok));
    let requests = server.requests();
    assert_eq!((requests.len(), &requests[4].body["max_completion_tokens"]), (5, &json!(32)));
    Ok(())
}

#[test]
fn what_no_retry_can_mend_ends_the_run_at_the_first_call() {
    let elsewhere = Server::start(|_, _| says("Yes"));
    let rows = [
        (error(401, "Incorrect API key"), "--api-key-env"),
        (error(404, "The model does not exist"), "`tiny`"),
        (http(400, "", r#"{"detail": "Server is pinned to 'big'; requested 'tiny'."}"#), "no model `tiny`"),
        (
            error(429, "You exceeded your current quota, please check your plan and billing details."),
            "no credit",
        ),
        (http(429, "retry-after: 86400\r\n", ""), "86400 s"),
        (http(307, &format!("location: {}\r\n", elsewhere.url), ""), "redirect"),
    ];
    for (response, cause) in rows {
        let server = Server::start(move |_, _| response.clone());
        let error = ask(&*model(&server.url, 1, 4), &["a", "b", "c"]).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains(&server.url), "{error}");
        assert_eq!(server.requests().len(), 1, "{error}");
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn an_unreachable_server_ends_the_run() -> Result<()> {
    let closed = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let error = ask(&*model(&format!("http://{closed}"), 2, 1000), &["a", "b", "c"]).unwrap_err();
    assert!(error.to_string().contains("cannot connect"), "{error}");
    Ok(())
}

#[test]
fn a_server_that_always_fails_ends_the_run() {
    let server = Server::start(|request, _| fault(request));
    let error = ask(&*model(&server.url, 1, 0), &["500"; 100]).unwrap_err().to_string();
    assert!(error.contains("in a row") && error.contains("out of memory"), "{error}");
    assert_eq!(server.requests().len(), 64);
}

#[test]
fn replies_before_a_fatal_error_are_kept() -> Result<()> {
    let server = Server::start(|_, earlier| if earlier == 0 { says("Yes") } else { error(401, "revoked") });
    let model = model(&server.url, 1, 0);
    assert_eq!(
        ask(&*model, &["a", "b", "c"])?.iter().map(Result::is_ok).collect::<Vec<_>>(),
        [true, false, false]
    );
    assert!(ask(&*model, &["d"]).is_err());
    assert_eq!(server.requests().len(), 2);
    Ok(())
}
