use super::*;

const TRAIN: &str = "train data.jsonl --model TINY --method pair --out run";

#[track_caller]
fn assert_stops_before_training(project: &Project, arguments: &str, mentions: &[&str]) {
    project.assert_refused(arguments, mentions);
    assert!(!project.path("run").exists());
}

#[test]
fn bad_data_is_named_by_row() {
    let project = Project::new();
    let records = project.lines("data.jsonl");
    let with_third = |field: &str, value: Value| {
        let mut records = records.clone();
        records[2][field] = value;
        project.write("data.jsonl", records);
    };
    with_third("image", json!("images/none.png"));
    assert_stops_before_training(&project, TRAIN, &["data.jsonl", "row 3", "none.png"]);

    fs::write(project.path("broken.png"), &fs::read(project.path("images/0.png")).unwrap()[..60]).unwrap();
    with_third("image", json!("broken.png"));
    assert_stops_before_training(&project, TRAIN, &["row 3", "broken.png"]);

    with_third("text", json!("x ".repeat(2000)));
    assert_stops_before_training(&project, TRAIN, &["row 3", "context of 1024"]);

    with_third("questions", json!([{"question": "Is it red?"}, {"question": "Is it blue?"}]));
    assert_stops_before_training(&project, TRAIN, &["row 3", "--consistency mapped"]);

    project.write("data.jsonl", records.clone());
    fs::write(project.path("data.jsonl"), project.text("data.jsonl") + "{\"image\": \n").unwrap();
    assert_stops_before_training(&project, TRAIN, &["data.jsonl", "13"]);
}

#[test]
fn unusable_models_are_refused_from_their_config() {
    let project = Project::new();
    fs::create_dir(project.path("model")).unwrap();
    let train = TRAIN.replace("TINY", "model");
    for (config, cause) in [
        (json!({"model_type": "llava"}), "llava"),
        (json!({"model_type": "idefics3", "quantization_config": {}}), "quantised"),
        (json!({"model_type": "idefics3", "text_config": {"num_experts": 8}}), "mixture of experts"),
    ] {
        project.write("model/config.json", [config]);
        assert_stops_before_training(&project, &train, &[cause]);
    }

    for file in fs::read_dir(TINY_MODEL).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), project.path("model").join(file.file_name())).unwrap();
    }
    fs::write(project.path("model/model.safetensors"), b"cut").unwrap();
    assert_stops_before_training(&project, &train, &["damaged or incomplete"]);
    assert_stops_before_training(&project, &TRAIN.replace("TINY", "./nowhere"), &["no folder ./nowhere"]);
}

#[test]
fn a_failed_download_names_the_model() {
    let project = Project::new();
    let hub = crate::api::mock::Server::start(|_, _| crate::api::mock::error(404, "no such repository"));
    let mut train = project.command(&TRAIN.replace("TINY", "nobody/nothing"));
    train.env("HF_ENDPOINT", &hub.url).env_remove("HF_HUB_OFFLINE").env_remove("HF_TOKEN");
    assert_mentions(train, &["cannot download nobody/nothing"]);
    assert!(!project.path("run").exists());
}

#[test]
fn options_that_would_do_nothing_are_refused() {
    let project = Project::new();
    for (options, mention) in [
        ("--pairing group --advantage question", "cancels out"),
        ("--group 1", "no other"),
        ("--voters text", "--method vote"),
        ("--no-filter", "--method cycle"),
        ("--lr 0", "above 0"),
        ("--temperature 0", "above 0"),
    ] {
        assert_stops_before_training(&project, &format!("{TRAIN} {options}"), &[mention]);
    }
}

#[test]
fn a_bad_config_file_is_named() {
    let project = Project::new();
    for (line, mention) in [
        ("stepz = 3", "`stepz` is not an option"),
        ("steps = 'many'", "`steps`"),
        ("reasoning = 1", "true or false"),
    ] {
        fs::write(project.path("run.toml"), line).unwrap();
        assert_stops_before_training(&project, &format!("{TRAIN} --config run.toml"), &["run.toml", mention]);
    }
}

#[cfg(not(feature = "mpi"))]
#[test]
fn several_ranks_are_refused_by_a_build_without_mpi() {
    let project = Project::new();
    for variable in ["OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"] {
        let mut train = project.command(TRAIN);
        train.env(variable, "4");
        assert_mentions(train, &[variable, "4 ranks", "--features mpi"]);
    }
    assert!(!project.path("run").exists());
}
