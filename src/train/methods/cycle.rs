//! R-C2's reward: 1 where the forward answer is the candidate that the question was written for.

use anyhow::{Result, ensure};
use serde::Serialize;

use super::{Ask, Group, Method, view_name};
use crate::data::{Record, View};

/// Which of the four paths, from the view that a question was written from to the one it is
/// answered in, are trained.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Paths {
    /// Text to text, and image to image
    Single,
    /// Text to image, and image to text
    Cross,
    /// All four
    #[default]
    Mixed,
}

pub struct Cycle {
    pub paths: Paths,
    /// The views whose backward questions are used.
    pub backward: Vec<View>,
}

impl Method for Cycle {
    fn check(&self, record: &Record) -> Result<()> {
        let is_cycle = record
            .questions
            .iter()
            .all(|question| question.candidate.is_some() && question.source_view.is_some());
        ensure!(
            is_cycle,
            "a question lacks `candidate` or `source_view`; make cycles with `samesight data cycles`"
        );
        Ok(())
    }

    fn wants(&self, record: &Record, ask: Ask) -> bool {
        let source =
            record.questions[ask.question].source_view.filter(|source| self.backward.contains(source));
        source.is_some_and(|source| match self.paths {
            Paths::Single => source == ask.view,
            Paths::Cross => source != ask.view,
            Paths::Mixed => true,
        })
    }

    fn rewards(&self, record: &Record, group: &Group, _: &[Group]) -> Vec<f32> {
        let candidate = record.questions[group.ask.question].candidate.as_deref();
        group
            .rollouts
            .iter()
            .map(|rollout| candidate.is_some_and(|candidate| rollout.says(candidate)).into())
            .collect()
    }

    fn path(&self, record: &Record, ask: Ask) -> String {
        let source = record.questions[ask.question].source_view.unwrap_or(ask.view);
        format!("{}_to_{}", view_name(source), view_name(ask.view))
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::group;
    use super::*;
    use crate::data::Question;

    fn record() -> Record {
        let question =
            |view| Question { candidate: Some("7".into()), source_view: Some(view), ..Question::default() };
        Record { questions: vec![question(View::Image), question(View::Text)], ..Record::default() }
    }

    #[test]
    fn each_ablation_takes_its_paths() {
        let paths = |paths, backward: &[View]| {
            let (method, record) = (Cycle { paths, backward: backward.to_vec() }, record());
            let asks = [0, 1]
                .into_iter()
                .flat_map(|question| [View::Image, View::Text].map(|view| Ask { view, question }));
            asks.filter(|&ask| method.wants(&record, ask))
                .map(|ask| method.path(&record, ask))
                .collect::<Vec<_>>()
        };
        let both = [View::Image, View::Text];
        assert_eq!(paths(Paths::Single, &both), ["image_to_image", "text_to_text"]);
        assert_eq!(paths(Paths::Cross, &both), ["image_to_text", "text_to_image"]);
        assert_eq!(paths(Paths::Mixed, &both).len(), 4);
        assert_eq!(paths(Paths::Mixed, &[View::Text]), ["text_to_image", "text_to_text"]);
    }

    #[test]
    fn only_the_candidate_closes_the_cycle() {
        let method = Cycle { paths: Paths::Mixed, backward: vec![View::Image] };
        assert_eq!(method.rewards(&record(), &group(View::Text, 0, "7 8 ?"), &[]), [1.0, 0.0, 0.0]);
    }
}
