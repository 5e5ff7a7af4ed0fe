//! Cause: four frames in which one of two balls knocks a tower over.

use rand::prelude::*;

use super::stage::WOOD;
use super::{Order, Script, Stage};
use crate::generate::pairs::claim::{Claim, Family};
use crate::generate::synth::area::Area;
use crate::generate::synth::canvas::{Canvas, Point};
use crate::generate::synth::claims::{pick, some_of};
use crate::generate::synth::colour::COLOURS;

const FRAMES: i32 = 4;
/// Places run from 0 to 100 across a frame.
const TOWER_PLACE: i32 = 50;
/// How far a ball's middle is from the tower's when they touch.
const REACH: i32 = 6;
const BALL_RADIUS: f64 = 19.0;
const BLOCK: (f64, f64) = (26.0, 23.0);
const BLOCK_PAINTS: [&str; 3] = ["#c98f56", "#e5bd8b", "#c98f56"];

pub fn play(stage: &mut Stage, order: Order, rng: &mut impl Rng) -> Script {
    let [hitter, bystander] = pick(&COLOURS, rng);
    let (from_left, hit_frame) = (rng.random::<bool>(), rng.random_range(2..=3));
    let (sign, fall) = if from_left { (1, "right") } else { (-1, "left") };
    let speed = rng.random_range(13..=18);
    // The other ball rests, or rolls away from a start that may be the nearer one. It could never hit.
    let (start, retreat) = order.difficulty.select([(34..=42, 0), (26..=32, 3), (19..=21, 7)]);
    let start = rng.random_range(start);

    let mut facts = vec!["Frames in the order of time. Places run from 0 (left) to 100 (right).".to_owned()];
    let panels = stage.strips(FRAMES as usize);
    stage.number("Frame", &panels);
    for (panel, frame) in panels.into_iter().zip(1..) {
        let on_floor = |place: i32| panel.at(f64::from(place) / 100.0, 0.88);
        stage.canvas.line(on_floor(2), on_floor(98), 3.0, stage.backdrop.edge);
        let (tilt, pose) = match frame - hit_frame {
            ..0 => (0, "stands upright".to_owned()),
            0 => (22, format!("leans to the {fall}")),
            _ => (90, format!("lies flat, its top to the {fall}")),
        };
        draw_tower(&mut stage.canvas, on_floor(TOWER_PLACE), sign * tilt);
        let mut balls = [
            (TOWER_PLACE - sign * (REACH + speed * (hit_frame - frame).max(0)), hitter),
            (TOWER_PLACE + sign * (start + retreat * (frame - 1)), bystander),
        ];
        balls.sort_by_key(|(place, _)| *place);
        let balls = balls.map(|(place, colour)| {
            let (x, floor) = on_floor(place);
            stage.ball((x, floor - BALL_RADIUS), BALL_RADIUS, colour.paint);
            format!("{} ball at {place}", colour.name)
        });
        facts.push(format!("Frame {frame}: {}; the tower at {TOWER_PLACE} {pose}.", balls.join(", ")));
    }

    let blame = |family, holds| {
        let (a, b) = if holds { (hitter, bystander) } else { (bystander, hitter) };
        Claim::new(family, holds).with("a", a.name).with("b", b.name)
    };
    let claims = [
        blame(Family::Toppled, rng.random()),
        blame(Family::Needed, rng.random()),
        Claim::new(Family::PushedFromLeft, from_left),
        Claim::new(Family::HitEarly, hit_frame == 2),
    ];
    Script { facts, claims: some_of(&claims, order.claims, rng) }
}

/// Tips it clockwise by `degrees`, over the corner that it would tip over.
fn draw_tower(canvas: &mut Canvas, (x, floor): Point, degrees: i32) {
    let (width, height) = BLOCK;
    let pivot = (x + f64::from(degrees.signum()) * width / 2.0, floor);
    canvas.turned(degrees.into(), pivot, |canvas| {
        for (paint, level) in BLOCK_PAINTS.into_iter().zip(0..) {
            let centre = (x, floor - (f64::from(level) + 0.5) * height);
            canvas.card(Area::around(centre, width, height), 2.0, paint, WOOD);
        }
    });
}
