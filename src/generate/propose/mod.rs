//! Pairs of equivalent questions, written by a model from an image and whatever is known about it.
//!
//! `plan` orders drafts, which are written in the `free` or the `framed` form. `check` and `verify`
//! drop the flawed ones, and `tally` counts them. `bare` does all that on behalf of `eval` and `train`.

mod bare;
mod check;
mod frame;
mod framed;
mod free;
mod notes;
mod options;
mod plan;
mod tally;
mod templates;
#[cfg(test)]
mod tests;
mod verify;

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};
use minijinja::value::Serde;
use minijinja::{Value, context};
use rayon::prelude::*;
use serde_json::json;

pub use self::bare::{BareImages, is_bare};
pub use self::check::{Fault, Flaw, fault};
use self::notes::{Notes, Things};
pub use self::options::{BareImageOptions, Form, ProposeOptions};
use self::plan::Order;
pub use self::tally::Yield;
pub use self::templates::write_templates;
use self::templates::{Category, Templates};
use super::job::Job;
use crate::data::{Dataset, Question, Record, Source};
use crate::prompt::PromptStyle;
use crate::respond::{Decoding, Prompt, Responder};

/// Enough for an image's drafts to differ, and low enough for a small model to stay on its subject.
const WRITING_TEMPERATURE: f32 = 0.7;
/// One for each built-in category.
const DRAFTS_PER_IMAGE: usize = 6;
const ANSWER_TOKENS: usize = 16;
/// One to write it, two to answer it or to see that it follows, and the guesses without the image.
const REQUESTS_PER_DRAFT: usize = 3 + 2 * verify::BLIND_SAMPLES;
/// The share of the examples that a model must see to be sound, to be trusted with the free form.
const REASONING_BAR: f64 = 0.6;

/// How much to write, which each command takes from options of its own.
#[derive(Clone, Copy)]
pub struct Effort {
    pub per_image: Option<usize>,
    pub seed: u64,
    /// Raises the limit of every reply, for a model that thinks first.
    pub max_new_tokens: Option<usize>,
}

pub struct Proposer<'a> {
    model: &'a (dyn Responder + Sync),
    options: &'a ProposeOptions,
    templates: Templates,
    per_image: usize,
    seed: u64,
    max_new_tokens: Option<usize>,
    has_answered: AtomicBool,
    failure_warning: Once,
}

/// A pair, or why it was dropped.
struct Draft<'a> {
    source: &'a Record,
    category: &'a str,
    pair: Result<Record, Flaw>,
    /// Its questions and answers, or else the model's reply, to show what a check drops.
    text: String,
}

fn labelled(question: &str, answer: &str) -> Question {
    Question { question: question.trim().to_owned(), answer: vec![answer.to_owned()], ..Question::default() }
}

impl<'a> Proposer<'a> {
    pub fn new(
        model: &'a (dyn Responder + Sync),
        options: &'a ProposeOptions,
        effort: Effort,
    ) -> Result<Self> {
        let templates = Templates::load(options.templates.as_deref())?;
        let names: Vec<_> = templates.categories.iter().map(|category| category.name.as_str()).collect();
        if let Some(unknown) = options.categories.iter().find(|name| !names.contains(&name.as_str())) {
            bail!(
                "{unknown:?} is not a category; choose from {}, or add it with --templates",
                names.join(", ")
            );
        }
        let Effort { per_image, seed, max_new_tokens } = effort;
        let per_image = per_image.unwrap_or(DRAFTS_PER_IMAGE);
        Ok(Self {
            model,
            options,
            templates,
            per_image,
            seed,
            max_new_tokens,
            has_answered: false.into(),
            failure_warning: Once::new(),
        })
    }

    fn categories(&self) -> impl Iterator<Item = &Category> {
        let chosen = &self.options.categories;
        self.templates
            .categories
            .iter()
            .filter(|category| chosen.is_empty() || chosen.contains(&category.name))
    }

    /// The first record of `data` about each image, checked against the model.
    pub fn sources(&self, data: &Dataset) -> Result<Dataset> {
        let (mut seen, mut firsts) = (HashSet::new(), Vec::new());
        for (index, record) in data.iter().enumerate() {
            let images = record?.images;
            firsts.extend((images.is_empty() || seen.insert(images)).then_some(index));
        }
        data.select(&firsts).checked(|source| {
            ensure!(!source.images.is_empty(), "it has no image for the model to write pairs about");
            let (prompt, tokens) = if self.options.form == Some(Form::Framed) {
                (self.listing_prompt(source)?, framed::LIST_TOKENS)
            } else {
                let things = Things::default();
                let orders = self.orders([(source, &things)].into_iter(), Form::Free, &Yield::default());
                (self.free_prompt(&orders[0])?, free::TOKENS)
            };
            self.model.measure(&prompt, &self.decoding(0.0, tokens)).map(drop)
        })
    }

    /// Says the most that pairs about so many images cost.
    pub fn forecast(&self, images: usize) -> String {
        let test = if self.options.form.is_none() { 2 * self.templates.categories.len() } else { 0 };
        let lists = if self.options.form == Some(Form::Free) { 0 } else { images };
        let (drafts, writer) = (images * self.per_image, self.model.identity().name);
        let requests = test + lists + drafts * REQUESTS_PER_DRAFT;
        format!(
            "{writer} drafts and checks {drafts} pairs about {images} images, in up to {requests} requests"
        )
    }

    /// All that decides the pairs about `sources`.
    pub fn settings(&self, sources: &Dataset) -> Result<serde_json::Value> {
        let content = |index| {
            let source = sources.get(index)?;
            let content = (&source.id, source.cluster()?, &source.caption, &source.objects);
            Ok(*blake3::hash(&serde_json::to_vec(&content)?).as_bytes())
        };
        let digests = (0..sources.len()).into_par_iter().map(content).collect::<Result<Vec<_>>>()?;
        let mut model = self.model.identity();
        // A run's saved options name a model's folder by its whole path.
        model.name = fs::canonicalize(&model.name).map_or(model.name, |path| path.display().to_string());
        Ok(json!({
            "images": blake3::hash(digests.as_flattened()).to_hex()[..32],
            "model": model,
            "templates": self.templates.digest,
            "about": self.options.about,
            "categories": self.options.categories,
            "form": self.options.form,
            "per-image": self.per_image,
            "seed": self.seed,
        }))
    }

    /// Writes the pairs about [`Self::sources`] to `out`, or continues to.
    pub fn make(&self, sources: &Dataset, out: &Path, overwrite: bool) -> Result<Yield> {
        let (settings, batch) = (self.settings(sources)?, self.model.batch_size().div_ceil(self.per_image));
        let job = Job { label: "Proposing", out, overwrite, settings, batch };
        let counts = job.run(sources, |sources, counts| self.propose(&sources, counts))?;
        if counts.kept() == 0 {
            fs::remove_file(out)?;
            let cure = if counts.form == Some(Form::Free) { "--form framed" } else { "more images" };
            bail!("no pair passed the checks; try {cure} or a stronger model\n{counts}");
        }
        Ok(counts)
    }

    fn propose(&self, sources: &[Record], counts: &mut Yield) -> Result<Vec<Record>> {
        let form = counts.form.or(self.options.form).map_or_else(|| self.suited_form(), Ok)?;
        let things = match form {
            Form::Free => sources.iter().map(|_| Things::default()).collect(),
            Form::Framed => self.things(sources)?,
        };
        let orders = self.orders(sources.iter().zip(&things), form, counts);
        let mut drafts = match form {
            Form::Free => self.write_freely(orders)?,
            Form::Framed => self.write_in_frames(orders)?,
        };
        drop_faulty(&mut drafts)?;
        if form == Form::Free {
            self.drop_unless_it_follows(&mut drafts)?;
        }
        self.drop_if_answerable_blind(&mut drafts)?;

        (counts.form, counts.images) = (Some(form), counts.images + sources.len());
        drafts.iter().for_each(|draft| counts.add(draft));
        Ok(drafts.into_iter().flat_map(|draft| draft.pair).collect())
    }

    /// The free form rests on the model's seeing whether one answer follows from another, so it is
    /// tried on pairs where that is known.
    fn suited_form(&self) -> Result<Form> {
        let examples: Vec<_> =
            self.templates.categories.iter().map(|category| category.example.to_pair()).collect();
        let (deduced, all) = (self.count_deduced(&examples)?, examples.len());
        let (form, consequence) = match deduced as f64 >= REASONING_BAR * all as f64 {
            true => (Form::Free, "it writes both questions (--form free)"),
            false => (Form::Framed, "it fills in frames (--form framed)"),
        };
        eprintln!("The model deduced the second answer in {deduced} of {all} examples, so {consequence}.");
        Ok(form)
    }

    /// A prompt with the images of `source`, whose template sees `values` and the notes.
    fn prompt_about(&self, source: &Record, form: Form, template: &str, values: Value) -> Result<Prompt> {
        let Notes { captions, boxes } = Notes::of(source).with_context(|| source.origin.to_string())?;
        let about = self.options.about.clone();
        let values = context! { about, captions, boxes => Serde(boxes), form => Serde(form), ..values };
        Ok(Prompt {
            images: source.images.clone(),
            text: self.templates.render(template, values)?,
            ..Prompt::default()
        })
    }

    fn decoding(&self, temperature: f32, tokens: usize) -> Decoding {
        let max_new_tokens = self.max_new_tokens.max(Some(tokens));
        PromptStyle { max_new_tokens, ..PromptStyle::default() }.decoding(temperature)
    }

    /// Each reply's text, or `None` where its call failed: an image that a server turns down must
    /// not hold up the rest. If the very first calls all fail, the cause is not an image.
    fn ask(&self, prompts: &[Prompt], temperature: f32, tokens: usize) -> Result<Vec<Option<String>>> {
        let outcomes = self.model.respond(prompts, &self.decoding(temperature, tokens))?;
        if prompts.iter().zip(&outcomes).any(|(prompt, outcome)| outcome.is_ok() && !prompt.images.is_empty())
        {
            self.has_answered.store(true, Ordering::Relaxed);
        }
        let is_hopeless = !self.has_answered.load(Ordering::Relaxed) && outcomes.iter().all(Result::is_err);
        if let Some(Err(failure)) = outcomes.first().filter(|_| is_hopeless) {
            bail!("every call to the model failed, the first with: {failure}");
        }
        if let Some(failure) = outcomes.iter().find_map(|outcome| outcome.as_ref().err()) {
            let warn = || {
                eprintln!("warning: drafts whose calls fail are dropped; the first failed with: {failure}")
            };
            self.failure_warning.call_once(warn);
        }
        Ok(outcomes.into_iter().map(|outcome| Some(outcome.ok()?.text)).collect())
    }

    /// Makes the questions that were written for `order` a record about its image.
    fn draft<'b>(&self, order: Order<'b>, reply: Option<String>, written: Result<Record, Flaw>) -> Draft<'b> {
        let Order { source, category, number, .. } = order;
        let answered = |asked: &Question| format!("{} ({})", asked.question, asked.answer[0]);
        let text = match &written {
            Ok(pair) => pair.questions.iter().map(answered).collect::<Vec<_>>().join(" "),
            Err(_) => reply.unwrap_or_default(),
        };
        let pair = written.map(|written| {
            let mut pair = Record {
                id: format!("{}-{number}", source.id),
                images: source.images.clone(),
                category: Some(category.name.clone()),
                caption: source.caption.clone(),
                source: Some(Source { questions: Some(self.model.identity().name), ..Source::default() }),
                ..written
            };
            pair.copy_field(source, "split");
            pair.copy_boxes(source);
            pair
        });
        Draft { source, category: &category.name, pair, text }
    }
}

/// Applies the checks that need no model, and drops a pair that asks what an earlier one about its image does.
fn drop_faulty(drafts: &mut [Draft]) -> Result<()> {
    let mut seen = HashSet::new();
    for draft in drafts {
        let Ok(pair) = &draft.pair else { continue };
        let mut is_repeat = || !seen.insert((&draft.source.id, check::wording(&pair.questions[0].question)));
        if let Some(flaw) =
            fault(pair)?.map(|fault| fault.flaw).or_else(|| is_repeat().then_some(Flaw::Duplicate))
        {
            draft.pair = Err(flaw);
        }
    }
    Ok(())
}
