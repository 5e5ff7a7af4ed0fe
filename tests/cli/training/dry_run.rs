//! `train --dry-run`, and the recipes, which it checks.

use super::*;

const RUN: &str = "train data.jsonl --model TINY --method random --steps 30 --batch 4 --group 2 \
                   --max-new-tokens 2 --image-size 32";

#[track_caller]
fn assert_prints(printed: &str, mentions: &[&str]) {
    assert!(mentions.iter().all(|mention| printed.contains(mention)), "{printed}");
}

#[test]
fn it_prints_the_cost_and_writes_nothing() {
    let project = Project::new();
    let before = project.files("");
    let printed = project.run(&format!("{RUN} --dry-run --out run"));
    assert_prints(
        &printed,
        &["11 records to train on and 1 to", "10.9 passes", "Memory  about", "steps: ", "validation: "],
    );
    assert!(!printed.contains("learnt nothing"), "{printed}");

    let printed = project.run(&format!("{RUN} --dry-run --full --ranks 8"));
    assert_prints(&printed, &["each of 8 ranks", "scaled to 8 ranks"]);
    let printed = project.run(&format!("{} --dry-run --no-filter", RUN.replace("random", "cycle")));
    assert_prints(&printed, &["making cycles: "]);
    assert!(project.files("") == before);
}

#[test]
fn it_refuses_what_the_run_would_and_leaves_a_run_as_it_is() {
    let project = Project::new();
    project.run(&format!("{} --out run", RUN.replace("30", "2")));
    let before = project.files("run");
    assert_prints(&project.run(&format!("{RUN} --dry-run --out run --resume")), &["2 are taken already"]);
    project.run(&format!("{RUN} --dry-run --out run --overwrite"));
    project.assert_refused(&format!("{RUN} --dry-run --out run"), &["already exists"]);
    project.assert_refused(&format!("{RUN} --dry-run --out run --resume --lr 0.5"), &["--lr was"]);
    project.assert_refused(&format!("{RUN} --dry-run --memory 0.0001"), &["raise --memory"]);
    project.assert_refused(&format!("{RUN} --dry-run --reward-command true"), &["without an answer"]);
    project.assert_refused(RUN, &["--out"]);
    fs::remove_file(project.path("images/7.png")).unwrap();
    project.assert_refused(&format!("{RUN} --dry-run"), &["row 8", "7.png"]);
    assert!(project.files("run") == before);
}

#[test]
fn every_recipe_passes_a_dry_run_on_the_tiny_model() {
    let project = Project::new();
    let open = |record: Value| json!({"image": record["image"], "text": record["text"], "question": "Which colour?"});
    project.write("open.jsonl", project.lines("data.jsonl").into_iter().map(open));
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/recipes"))
        .unwrap()
        .map(|file| file.unwrap().path());
    let recipes: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|extension| extension == "toml")).collect();
    assert_eq!(recipes.len(), 6);
    for recipe in recipes {
        fs::copy(&recipe, project.path("recipe.toml")).unwrap();
        let is_cycle = project.text("recipe.toml").contains("method = \"cycle\"");
        let data = if is_cycle { "open.jsonl --samples 1" } else { "data.jsonl" };
        let options = "--config recipe.toml --model TINY --image-size 32 --max-new-tokens 1 --dry-run";
        assert_prints(&project.run(&format!("train {data} {options}")), &["steps: "]);
    }
}
