//! Time: three frames of balls that roll along their lanes at steady speeds.

use rand::prelude::*;

use super::{Order, Script, Stage};
use crate::generate::pairs::claim::{Claim, Family};
use crate::generate::pairs::series::{Entry, Series};
use crate::generate::synth::claims::{distinct, pick, some_of};
use crate::generate::synth::colour::{COLOURS, Colour};

const FRAMES: u32 = 3;
/// A lane's marks are numbered from 0 to this.
const LAST_MARK: u32 = 12;

struct Ball {
    colour: Colour,
    /// In marks per frame.
    speed: u32,
    rolls_right: bool,
    leftmost: u32,
}

impl Ball {
    fn mark(&self, frame: u32) -> u32 {
        self.leftmost + self.speed * if self.rolls_right { frame - 1 } else { FRAMES - frame }
    }
}

pub fn play(stage: &mut Stage, order: Order, rng: &mut impl Rng) -> Script {
    let speeds: &[u32] = order.difficulty.select([&[1, 3, 6], &[1, 2, 4, 6], &[1, 2, 3, 4]]);
    let mut balls = Vec::new();
    for (colour, speed) in
        some_of(&COLOURS, speeds.len(), rng).into_iter().zip(some_of(speeds, speeds.len(), rng))
    {
        let leftmost = rng.random_range(0..=LAST_MARK - speed * (FRAMES - 1));
        balls.push(Ball { colour, speed, rolls_right: rng.random(), leftmost });
    }

    let mut facts =
        vec![format!("Frames at equal steps of time. Marks run from 0 (left) to {LAST_MARK} (right).")];
    let panels = stage.strips(FRAMES as usize);
    for (room, frame) in stage.number("Frame", &panels).into_iter().zip(1..) {
        let (track, edge) = (room.inset(5.0), stage.backdrop.edge);
        let across = |mark: u32| 0.05 + 0.9 * f64::from(mark) / f64::from(LAST_MARK);
        for mark in 0..=LAST_MARK {
            stage.canvas.line(track.at(across(mark), 0.0), track.at(across(mark), 1.0), 1.0, edge);
        }
        for (ball, lane) in balls.iter().zip(track.grid(1, balls.len(), 0.0)) {
            stage.canvas.line(lane.at(0.02, 0.5), lane.at(0.98, 0.5), 3.0, edge);
            stage.ball(
                lane.at(across(ball.mark(frame)), 0.5),
                (0.47 * lane.height).round(),
                ball.colour.paint,
            );
        }
        let places: Vec<_> =
            balls.iter().map(|ball| format!("{} ball at {}", ball.colour.name, ball.mark(frame))).collect();
        facts.push(format!("Frame {frame}: {}.", places.join(", ")));
    }

    let speeds = Series::unnamed(balls.iter().map(|ball| Entry::whole(ball.colour.name, ball.speed)));
    let claims = distinct(order.claims, || {
        if rng.random() {
            return Some(speeds.comparison(rng)?.reworded(Family::Faster));
        }
        let [ball] = pick(&balls, rng);
        Some(Claim::new(Family::MovingRight, ball.rolls_right).with("a", ball.colour.name))
    });
    Script { facts, claims }
}
