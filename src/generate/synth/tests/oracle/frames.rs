//! Questions about sequences of frames.

use std::collections::BTreeSet;

use super::{Asked, Rows, number, only, read, yes_if};

fn frames(view: &str) -> Vec<&str> {
    read(r"Frame \d: (.+)\.", view).into_iter().map(|[frame]| frame).collect()
}

fn balls(frame: &str) -> Rows<f64> {
    read(r"(\w+) ball at (\d+)", frame)
        .into_iter()
        .map(|[colour, place]| (colour.into(), number(place)))
        .collect()
}

fn side(is_right: bool) -> &'static str {
    if is_right { "right" } else { "left" }
}

pub fn tower(view: &str, asked: &Asked) -> String {
    let frames = frames(view);
    let hit = frames.iter().position(|frame| !frame.contains("upright")).unwrap();
    let tower = number(only(read::<1>(r"tower at (\d+)", frames[hit]))[0]);
    let mut balls = balls(frames[hit]);
    balls.sort_by(|a, b| (a.1 - tower).abs().total_cmp(&(b.1 - tower).abs()));

    if asked.has(&["frame"]) {
        let frame = format!("frame {}", hit + 1);
        if asked.options.is_empty() { yes_if((frame == "frame 2") != asked.has(&["still"])) } else { frame }
    } else if asked.has(&["from"]) {
        asked.about(side(balls[0].1 > tower))
    } else if asked.has(&["left", "right"]) {
        asked.about(side(frames[frames.len() - 1].ends_with("right")))
    } else {
        asked.about(&balls[usize::from(asked.has(&["blameless", "no part", "never", "anyway"]))].0)
    }
}

pub fn switches(view: &str, asked: &Asked) -> String {
    let trials = read(r"switches on: (.+); lamps shining: (.+)\.", view);
    let pattern = |column: usize, name: &str| {
        trials
            .iter()
            .map(|trial: &[&str; 2]| trial[column].split(", ").any(|listed| listed == name))
            .collect::<Vec<_>>()
    };
    let names =
        |column: usize| trials.iter().flat_map(|trial| trial[column].split(", ")).collect::<BTreeSet<_>>();
    let wire = |switch| {
        let lamp = only(names(1).into_iter().filter(|lamp| pattern(1, lamp) == pattern(0, switch)));
        (format!("switch {switch}"), lamp.to_owned())
    };
    asked.look_up(&names(0).into_iter().map(wire).collect())
}

pub fn race(view: &str, asked: &Asked) -> String {
    let frames = frames(view);
    let ends = balls(frames[0]).into_iter().zip(balls(frames[frames.len() - 1]));
    let moves: Rows<f64> = ends.map(|(start, end)| (start.0, end.1 - start.1)).collect();
    if asked.has(&["left", "right"]) {
        return asked.about(side(only(asked.words.named(&moves)).1 > 0.0));
    }
    let speeds = moves.into_iter().map(|(colour, way)| (colour, way.abs())).collect();
    asked.rank(&speeds, asked.leans(&["faster", "more", "greater"], &["slower", "less", "lower"]))
}

pub fn arrivals(view: &str, asked: &Asked) -> String {
    let frames: Vec<BTreeSet<&str>> =
        frames(view).into_iter().map(|frame| frame.split(", ").collect()).collect();
    let mut changes: Rows<f64> = Vec::new();
    for (pair, frame) in frames.windows(2).zip(2..) {
        let thing = only(pair[0].symmetric_difference(&pair[1]));
        let other_change = if pair[1].contains(thing) {
            ["disappear", "disappears", "disappeared", "missing"]
        } else {
            ["appear", "appears", "appeared", "present"]
        };
        assert!(!asked.has(&other_change), "nothing does what {} says", asked.text);
        changes.push(((*thing).to_owned(), frame.into()));
    }
    if asked.has(&["frame", "when"]) {
        return asked
            .look_up(&changes.into_iter().map(|(thing, frame)| (thing, format!("frame {frame}"))).collect());
    }
    asked.rank(&changes, asked.leans(&["after", "later", "last"], &["before", "sooner", "earlier", "first"]))
}
