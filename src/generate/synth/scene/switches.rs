//! Cause: four frames from which to work out which switch lights which lamp.

use rand::prelude::*;

use super::stage::INK;
use super::{Order, Script, Stage};
use crate::generate::pairs::claim::Family;
use crate::generate::pairs::series::Series;
use crate::generate::synth::area::Area;
use crate::generate::synth::canvas::{Anchor, Canvas};
use crate::generate::synth::claims::{distinct, some_of};
use crate::generate::synth::colour::COLOURS;

const SWITCHES: usize = 4;
/// For each difficulty, the switches that are on in each frame: one at a time, one more each time,
/// or two at once. No two switches are on in the same frames.
const TRIALS: [[&[usize]; 4]; 3] = [
    [&[0], &[1], &[2], &[3]],
    [&[0], &[0, 1], &[0, 1, 2], &[0, 1, 2, 3]],
    [&[0, 1], &[1, 2], &[2, 3], &[0, 2]],
];

pub fn play(stage: &mut Stage, order: Order, rng: &mut impl Rng) -> Script {
    let lamps = some_of(&COLOURS[..COLOURS.len() - 1], SWITCHES, rng);
    let places = Vec::from_iter(0..SWITCHES);
    // `wiring` has each switch's lamp, and `turns` the order in which the switches are tried.
    let (wiring, turns) = (some_of(&places, SWITCHES, rng), some_of(&places, SWITCHES, rng));

    let names: Vec<_> = lamps.iter().map(|lamp| lamp.name).collect();
    let mut facts =
        vec![format!("Switches 1 to {SWITCHES} each work one of these lamps: {}.", names.join(", "))];
    let panels = stage.tiles(TRIALS[0].len());
    let frames = stage.number("Frame", &panels);
    for ((trial, frame), number) in order.difficulty.select(TRIALS).into_iter().zip(frames).zip(1..) {
        let is_on = |switch: usize| trial.contains(&turns[switch]);
        let is_lit = |lamp: usize| (0..SWITCHES).any(|switch| wiring[switch] == lamp && is_on(switch));
        for (place, column) in frame.inset(6.0).grid(SWITCHES, 1, 0.0).into_iter().enumerate() {
            let (ceiling, wall) = column.split_top(0.5 * column.height);
            draw_lamp(&mut stage.canvas, ceiling, lamps[place].paint, is_lit(place));
            draw_switch(&mut stage.canvas, wall, place + 1, is_on(place));
        }
        let on: Vec<_> =
            (0..SWITCHES).filter(|&switch| is_on(switch)).map(|switch| (switch + 1).to_string()).collect();
        let lit: Vec<_> = (0..SWITCHES).filter(|&lamp| is_lit(lamp)).map(|lamp| names[lamp]).collect();
        facts.push(format!(
            "Frame {number}: switches on: {}; lamps shining: {}.",
            on.join(", "),
            lit.join(", ")
        ));
    }
    let wired = Series::matching(
        wiring.iter().zip(1..).map(|(&lamp, number)| (format!("switch {number}"), names[lamp])),
    );
    Script { facts, claims: distinct(order.claims, || Some(wired.lookup(rng)?.reworded(Family::Lights))) }
}

fn draw_lamp(canvas: &mut Canvas, area: Area, shade: &str, is_lit: bool) {
    let trapezium = |[top, bottom]: [f64; 2], [narrow, wide]: [f64; 2]| {
        [
            area.at(0.5 - narrow, top),
            area.at(0.5 + narrow, top),
            area.at(0.5 + wide, bottom),
            area.at(0.5 - wide, bottom),
        ]
    };
    if is_lit {
        canvas.polygon(&trapezium([0.46, 0.9], [0.3, 0.49]), "#ffe866");
    }
    canvas.line(area.at(0.5, 0.0), area.at(0.5, 0.2), 2.0, INK);
    canvas.dot(area.at(0.5, 0.48), 10.0, if is_lit { "#ffab00" } else { "#aab0b9" });
    canvas.polygon(&trapezium([0.16, 0.46], [0.15, 0.41]), shade);
}

fn draw_switch(canvas: &mut Canvas, area: Area, number: usize, is_on: bool) {
    let plate = Area::around(area.at(0.5, 0.38), 48.0, 62.0);
    canvas.card(plate, 6.0, "#e4e7ec", "#8b93a0");
    let (down, label, paint, ink) =
        if is_on { (0.27, "ON", INK, "#ffffff") } else { (0.73, "off", "#ffffff", "#69717d") };
    let knob = Area::around(plate.at(0.5, down), 42.0, 27.0);
    canvas.card(knob, 4.0, paint, "#8b93a0");
    canvas.text(label, knob.centre(), Anchor::Middle, 18.0, ink);
    canvas.text(&number.to_string(), area.at(0.5, 0.86), Anchor::Middle, 22.0, INK);
}
