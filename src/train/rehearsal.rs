//! The timed part of a dry run: a trial of each kind of work, scaled to the whole run.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::crew::Crew;
use super::forecast::{Forecast, Stage, Trial};
use super::methods::Method;
use super::supply::{NO_CYCLE, Supply};
use super::transcript::Transcript;
use super::trial::{self, Lap, TowerClock};
use super::{TrainOptions, host};
use crate::data::{Dataset, Record, View};
use crate::local::LocalModel;
use crate::ranks;

/// Records in a lap of making cycles or of validating.
const LAP_RECORDS: usize = 24;

pub struct Rehearsal<'a> {
    pub options: &'a TrainOptions,
    pub method: &'a dyn Method,
    pub forecast: &'a Forecast,
    pub supply: Supply<'a>,
    /// How many times as many records the run will have.
    pub scale: f64,
    pub tower: TowerClock,
    pub stages: Vec<Stage>,
}

impl Rehearsal<'_> {
    pub fn run(
        mut self,
        policy: &mut LocalModel,
        held_out: Option<Dataset>,
        scratch: &Path,
    ) -> Result<Trial> {
        let (options, forecast) = (self.options, self.forecast);
        let mut crew = Crew::new(policy, self.method, options)?;
        eprintln!("Timing a trial of each part of the run");
        let source = trial::shuffled(self.supply.source(), usize::MAX, options.seed);
        let cycles =
            self.supply.makes_cycles().then(|| self.make_cycles(&source, policy, scratch)).transpose()?;

        let mut had_advantage = false;
        let records = cycles.clone().or(self.supply.asked(&source));
        let step = trial::laps(&records.context(NO_CYCLE)?, options.batch, |few| {
            let (images, records) = (self.encode(&few, policy)?, few.iter().collect::<Result<_>>()?);
            let lap = Lap::time(&few, || {
                had_advantage |=
                    crew.step(policy, 1, records)?.advantages.iter().any(|&advantage| advantage != 0.0);
                Ok(())
            })?;
            Ok((Lap { images, ..lap }, false))
        })?;
        let validated = held_out.as_ref().map(|held_out| cycles.as_ref().unwrap_or(held_out));
        let validation = validated.map(|records| self.validate(records, policy)).transpose()?;

        let image_count =
            |data: &Dataset| anyhow::Ok((trial::images_of(data)?.len() as f64 * self.scale) as usize);
        let mut images = [image_count(&source)?, held_out.as_ref().map_or(Ok(0), image_count)?];
        if images.iter().sum::<usize>() > policy.model.cacheable_images() {
            images = [usize::MAX; 2];
        } else if !self.stages.is_empty() {
            // Writing their pairs or cycles has encoded them.
            images = [0; 2];
        }
        let steps = forecast.steps - forecast.steps_taken;
        let validations = steps.div_ceil(options.validate_every) + usize::from(forecast.steps_taken == 0);
        self.add("steps", &step, steps * options.batch, images[0]);
        if let Some(lap) = validation.filter(|lap| lap.records > 0) {
            self.add("validation", &lap, validations * forecast.validation_records, images[1]);
        }

        let mut stages = self.stages;
        stages.iter_mut().for_each(|stage| stage.seconds *= ranks::size() as f64 / forecast.ranks as f64);
        let resident_bytes = host::peak_bytes();
        Ok(Trial { ranks: ranks::size(), resident_bytes, stages, had_advantage })
    }

    fn add(&mut self, name: &'static str, lap: &Lap, records: usize, uncached_images: usize) {
        let seconds = lap.seconds_for(records) + self.tower.seconds_for(lap, records, uncached_images);
        self.stages.push(Stage { name, seconds, timed_records: lap.records });
    }

    fn encode(&mut self, records: &Dataset, policy: &LocalModel) -> Result<usize> {
        if self.options.trains_on(View::Image) { self.tower.encode(records, policy) } else { Ok(0) }
    }

    /// Cycles from the first records of `source`: at least one, however long that takes.
    fn make_cycles(&mut self, source: &Dataset, policy: &LocalModel, scratch: &Path) -> Result<Dataset> {
        self.supply.keep_cycles_in(scratch.to_owned());
        let (mut cycles, mut laps) = (Vec::<Record>::new(), 0);
        let lap = trial::laps(source, LAP_RECORDS, |few| {
            laps += 1;
            let lap = Lap::time(&few, || {
                for made in self.supply.cycles_from(&few, policy, &format!("lap-{laps}"), 0)?.iter() {
                    cycles.extend(made.iter().collect::<Result<Vec<_>>>()?);
                }
                Ok(())
            })?;
            Ok((lap, cycles.is_empty()))
        })?;
        ensure!(!cycles.is_empty(), NO_CYCLE);

        let Forecast { steps, steps_taken, validation_records, .. } = *self.forecast;
        let is_new = usize::from(steps_taken == 0);
        let rounds =
            self.options.refresh_every.map_or(is_new, |period| (steps - steps_taken).div_ceil(period));
        self.add("making cycles", &lap, rounds * self.supply.round_size() + is_new * validation_records, 0);
        Ok(Dataset::from_records(cycles))
    }

    fn validate(&mut self, records: &Dataset, policy: &LocalModel) -> Result<Lap> {
        // An evaluation refuses a lap in which no record has one of the views that were asked for.
        let has_views = |record: Record| self.options.views.iter().all(|view| record.views().contains(view));
        let usable: Vec<_> =
            (0..records.len()).filter(|&index| records.get(index).is_ok_and(has_views)).collect();
        trial::laps(&records.select(&usable), LAP_RECORDS, |few| {
            let images = self.encode(&few, policy)?;
            let validation = self.supply.validation(few.clone(), policy)?;
            let lap = Lap::time(&few, || {
                validation.iter().try_for_each(|on| on.score(policy, &Transcript::default()).map(drop))
            })?;
            Ok((Lap { images, ..lap }, false))
        })
    }
}
