//! Runs that are stopped, killed or out of space, and resumed.

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

/// Random rewards give every step a gradient. Eleven records are left to train on, so a pass over
/// them ends within step 3.
const RUN: &str = "train data.jsonl --model TINY --method random --batch 4 --group 2 --max-new-tokens 2 \
                   --image-size 32 --lr 1e-2 --validate-every 2 --patience 0";
const TUNINGS: [&str; 2] = ["--lora-rank 2", "--full --unfreeze projector,tower --kl 0.1"];

impl Project {
    fn start(&self, arguments: &str) -> Child {
        let mut command = self.process(Command::new(BINARY), arguments);
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn steps_logged(&self, run: &str) -> usize {
        fs::read_to_string(self.path(run).join("log.jsonl")).map_or(0, |log| log.lines().count())
    }

    fn step_saved(&self, run: &str) -> Option<usize> {
        let entries = fs::read_dir(self.path(run).join("checkpoints")).ok()?;
        entries
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.strip_prefix("step-")?.parse().ok())
            .max()
    }

    /// All that a run did, but for the time that it took.
    fn history(&self, run: &str) -> (Vec<Value>, Vec<u8>, String) {
        let mut log = self.lines(&format!("{run}/log.jsonl"));
        log.iter_mut()
            .for_each(|line| line.as_object_mut().unwrap().retain(|key, _| !key.ends_with("seconds")));
        (log, self.weights(run), self.text(&format!("{run}/after/predictions.jsonl")))
    }
}

/// Waits for `condition`, or for the end of `child`.
fn wait_for(child: &mut Child, condition: impl Fn() -> bool) {
    while !condition() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn six_steps_equal_three_times_two() {
    let project = Project::new();
    for tuning in TUNINGS {
        project.run(&format!("{RUN} {tuning} --steps 6 --out whole --overwrite"));
        for steps in [2, 4, 6] {
            project.run(&format!("{RUN} {tuning} --steps {steps} --out parts --resume"));
        }
        assert!(project.history("parts") == project.history("whole"), "{tuning}");
        assert_eq!(fs::read_dir(project.path("parts/checkpoints")).unwrap().count(), 1);
        // The report's sample rollouts come from all the parts.
        let samples = |run: &str| project.text(&format!("{run}/report.html")).matches("Is it red?").count();
        assert_eq!(samples("parts"), samples("whole"));

        let printed = project.run("train --resume --out parts");
        assert!(printed.contains("after step 6") && printed.contains("Kept step"), "{printed}");
        assert!(project.history("parts") == project.history("whole"));
        fs::remove_dir_all(project.path("parts")).unwrap();
    }
}

#[test]
fn cycles_and_their_refreshes_are_resumed() {
    let project = Project::new();
    let open = |record: Value| json!({"image": record["image"], "text": record["text"], "question": "Which colour?"});
    project.write("open.jsonl", project.lines("data.jsonl").into_iter().map(open));
    let run = "train open.jsonl --model TINY --method cycle --no-filter --refresh-every 3 --batch 2 --group 200 \
               --max-new-tokens 1 --image-size 32 --lr 1e-2 --validate-every 1 --patience 0";
    project.run(&format!("{run} --steps 7 --out whole"));
    for steps in [4, 6, 7] {
        project.run(&format!("{run} --steps {steps} --out parts --resume"));
    }
    assert!(project.history("whole").0.iter().any(|line| line["grad_norm"].as_f64() > Some(0.0)));
    assert!(project.history("parts") == project.history("whole"));

    // The earlier run stays where the new one turns out to have nothing to train on.
    let hopeless =
        run.replace("--no-filter", "--samples 1 --drafts 0 --backward text --paths single --views image");
    project.assert_refused(&format!("{hopeless} --out parts --overwrite"), &["no cycle is left"]);
    assert!(project.history("parts") == project.history("whole"));
}

#[test]
fn a_run_that_stopped_early_stays_stopped() {
    let project = Project::new();
    let run = "train data.jsonl --model TINY --method accuracy --views image --batch 6 --group 128 --lr 3e-2 \
               --max-new-tokens 1 --image-size 32 --validation data.jsonl --validate-every 1 --patience 2";
    let printed = project.run(&format!("{run} --steps 200 --out whole"));
    assert!(printed.contains("Stopped early"), "{printed}");
    let last = project.steps_logged("whole");
    for steps in [last - 1, 200, 300] {
        project.run(&format!("{run} --steps {steps} --out parts --resume"));
    }
    assert!(project.history("parts") == project.history("whole"));
}

#[test]
fn changed_settings_data_or_models_are_refused_by_name() {
    let project = Project::new();
    fs::create_dir(project.path("copy")).unwrap();
    for file in fs::read_dir(TINY_MODEL).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), project.path("copy").join(file.file_name())).unwrap();
    }
    project.run(&format!("{RUN} --steps 2 --out run"));
    let resume = "train --resume --out run";
    project.assert_refused(
        &format!("{resume} --lr 0.5 --seed 3"),
        &["--lr was 0.01 and is 0.5", "--seed was 0"],
    );
    project.assert_refused(&format!("{resume} --steps 1"), &["has taken 2 steps"]);
    project.assert_refused(&format!("{RUN} --out run"), &["--resume"]);

    project.run(&format!("{resume} --steps 3 --save-every 1 --model copy"));
    let mut weights = fs::read(project.path("copy/model.safetensors")).unwrap();
    *weights.last_mut().unwrap() ^= 1;
    fs::write(project.path("copy/model.safetensors"), weights).unwrap();
    project.assert_refused(resume, &["the model", "has changed"]);
    RgbImage::new(32, 32).save(project.path("images/3.png")).unwrap();
    project.assert_refused(&format!("{resume} --model TINY"), &["data.jsonl", "has changed"]);
    assert_eq!(project.step_saved("run"), Some(3));
}

#[test]
fn results_without_a_checkpoint_open_as_a_model_and_are_not_trained_over() {
    let project = Project::new();
    project.run(&format!("{RUN} --steps 1 --out run"));
    fs::remove_dir_all(project.path("run/checkpoints")).unwrap();
    project.assert_refused(&format!("{RUN} --resume --out run"), &["no checkpoint"]);
    // What is left is a run folder from before there were checkpoints.
    fs::remove_file(project.path("run/run.json")).unwrap();
    project.assert_refused(&format!("{RUN} --resume --out run"), &["no checkpoint"]);
    project.run("ask --model run --max-new-tokens 1 Well?");
}

#[test]
fn twenty_kills_lose_no_checkpoint_and_change_no_weight() {
    let project = Project::new();
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for tuning in TUNINGS {
        let run = format!("{RUN} {tuning} --steps 60 --save-every 1");
        let started = Instant::now();
        project.run(&format!("{run} --out whole --overwrite"));
        let per_step = started.elapsed() / 60;

        let mut saved = None;
        for kill in 0..20 {
            let mut child = project.start(&format!("{run} --out killed --resume"));
            // The first few fall into the start. The others wait for a step, and fall after it.
            if kill >= 3 {
                wait_for(&mut child, || project.step_saved("killed") > saved);
            }
            std::thread::sleep(per_step.mul_f64(rng.random_range(0.0..1.5)));
            child.kill().unwrap();
            let output = child.wait_with_output().unwrap();
            assert!(!String::from_utf8_lossy(&output.stderr).contains("error"), "{output:?}");
            let before = std::mem::replace(&mut saved, project.step_saved("killed"));
            assert!(saved >= before && saved.unwrap_or(0) + 1 >= project.steps_logged("killed"));
        }
        project.run(&format!("{run} --out killed --resume"));
        assert!(project.history("killed") == project.history("whole"), "{tuning}");
        fs::remove_dir_all(project.path("killed")).unwrap();
    }
}

#[cfg(unix)]
#[test]
fn a_signal_saves_and_stops_and_a_second_writer_is_kept_out() {
    let project = Project::new();
    let run = format!("{RUN} --steps 1000000 --validation none --save-every 1000000 --out run --resume")
        .replace(" --patience 0", "");
    for (signal, status) in [("-INT", 130), ("-TERM", 143)] {
        let logged = project.steps_logged("run");
        let mut child = project.start(&run);
        wait_for(&mut child, || project.steps_logged("run") > logged);
        let second = project.command(&run.replace("--resume", "--overwrite")).output().unwrap();
        let kill = format!("kill {signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        let output = child.wait_with_output().unwrap();

        assert!(String::from_utf8_lossy(&second.stderr).contains("another run is writing"), "{second:?}");
        assert_eq!(output.status.code(), Some(status), "{output:?}");
        assert_eq!(project.step_saved("run"), Some(project.steps_logged("run")));
    }
    let steps = project.steps_logged("run");
    project.run(&format!("train --config run/config.toml --steps {steps} --out whole"));
    assert!(project.weights("run") == project.weights("whole"));
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_last_checkpoint() {
    let project = Project::new();
    for tuning in TUNINGS {
        project.run(&format!("{RUN} {tuning} --steps 4 --out whole --overwrite"));
        project.run(&format!("{RUN} {tuning} --steps 2 --out full --overwrite"));
        let weights = project.weights("full");
        // No file may grow beyond 4 kB, which is enough for the log but not for weights.
        let mut limited = Command::new("sh");
        limited.args(["-c", "trap '' XFSZ; ulimit -f 8; exec \"$0\" \"$@\"", BINARY]);
        let resume = "train --resume --out full --steps 4";
        assert_mentions(project.process(limited, resume).into(), &["cannot save step 4", "--resume"]);
        assert!(project.step_saved("full") == Some(2) && project.weights("full") == weights);
        assert_eq!(fs::read_dir(project.path("full/checkpoints")).unwrap().count(), 1);

        project.run(resume);
        assert!(project.history("full") == project.history("whole"), "{tuning}");
    }
}
