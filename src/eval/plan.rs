//! Which questions to ask about which views, and the digests that identify them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde_json::json;

use super::file::{self, Key};
use super::settings::view_name;
use super::{Answered, DataIdentity, EvalOptions, Prediction, Run, swap};
use crate::data::{Dataset, Record, Source, View};
use crate::respond::{Prompt, Responder};

const EXCERPT_CHARS: usize = 1200;
/// Records that are read in parallel at a time.
const CHUNK: usize = 1024;

pub(super) struct Plan<'a> {
    data: &'a Dataset,
    options: &'a EvalOptions,
    pub run: Run,
    /// The records that have a view to ask about.
    entries: Vec<Entry>,
    /// How many prompts they make.
    pub prompts: usize,
}

struct Entry {
    record: usize,
    /// The record whose images are shown.
    shown: usize,
    cluster: Box<str>,
}

/// One record's questions, with a prompt for each prediction.
pub(super) struct Task {
    pub record: Answered,
    pub prompts: Vec<Prompt>,
}

/// What is learnt by reading a record once.
struct Surveyed {
    record: Record,
    cluster: String,
    content: Key,
    prompts: Key,
}

impl<'a> Plan<'a> {
    pub fn new(data: &'a Dataset, model: &dyn Responder, options: &'a EvalOptions) -> Result<Self> {
        ensure!(
            !(options.swap_images && options.views.contains(&View::Text)),
            "--swap-images uses only the image view; leave out --views"
        );
        let training_images = model.training_images();
        let (mut content, mut prompt_texts) = (blake3::Hasher::new(), blake3::Hasher::new());
        let (mut ids, mut views, mut entries) = (HashSet::new(), BTreeSet::new(), Vec::new());
        let (mut prompts, mut seen_in_training, mut model_mapped) = (0, 0, 0);
        for start in (0..data.len()).step_by(CHUNK) {
            let indices = start..data.len().min(start + CHUNK);
            let chunk = indices.clone().into_par_iter().map(|index| survey(data.get(index)?, options));
            for (index, surveyed) in indices.zip(chunk.collect::<Vec<_>>()) {
                let Surveyed { record, cluster, content: record_content, prompts: record_prompts } =
                    surveyed?;
                ensure!(
                    ids.insert(file::key(&record.id)),
                    "{}: an earlier record also has the id {:?}; give each its own",
                    record.origin,
                    record.id
                );
                content.update(&record_content);
                prompt_texts.update(&record_prompts);
                let asked = options.views_of(&record);
                if asked.is_empty() || record.questions.is_empty() {
                    continue;
                }
                prompts += asked.len() * record.questions.len();
                views.extend(asked);
                seen_in_training +=
                    usize::from(swap::image_digests(&cluster).any(|image| training_images.contains(image)));
                model_mapped += usize::from(is_unreviewed(&record) && !record.answer_map.is_empty());
                entries.push(Entry { record: index, shown: index, cluster: cluster.into() });
            }
        }
        if let Some(&view) = options.wanted_views().iter().find(|view| !views.contains(view)) {
            anyhow::bail!(
                "no record of {} has a question and the {} view",
                options.data_name,
                view_name(view)
            );
        }
        ensure!(!entries.is_empty(), "no record of {} has a view and a question", options.data_name);
        if options.swap_images {
            swap_images(&mut entries, options.seed)?;
        }
        let run = Run {
            model: model.identity(),
            data: DataIdentity {
                name: options.data_name.clone(),
                digest: content.finalize().to_hex()[..32].to_owned(),
                records: data.len(),
                skipped: data.len() - entries.len(),
                seen_in_training,
                model_mapped,
            },
            views: views.into_iter().collect(),
            swap_seed: options.swap_images.then_some(options.seed),
            style: options.style.clone(),
            prompts_digest: prompt_texts.finalize().to_hex()[..32].to_owned(),
            decoding: options.decoding(),
        };
        Ok(Self { data, options, run, entries, prompts })
    }

    pub fn tasks(&self) -> impl Iterator<Item = Result<Task>> {
        self.entries.iter().map(|entry| self.task(entry))
    }

    fn task(&self, entry: &Entry) -> Result<Task> {
        let mut record = self.data.get(entry.record)?;
        if entry.shown != entry.record {
            record.images = self.data.get(entry.shown)?.images;
        }
        let (mut predictions, mut prompts) = (Vec::new(), Vec::new());
        for view in self.options.views_of(&record) {
            for (index, question) in record.questions.iter().enumerate() {
                let text = if (view, index) == (View::Text, 0) { record.text_view()? } else { None };
                prompts.push(self.options.style.prompt(&record, view, question)?);
                predictions.push(Prediction {
                    text_excerpt: text.map(|text| text.chars().take(EXCERPT_CHARS).collect()),
                    cluster: Some(entry.cluster.to_string()),
                    ..unasked(&record, view, index)
                });
            }
        }
        Ok(Task { record: Answered { images: record.images, predictions }, prompts })
    }
}

/// Whether a model wrote the questions, and no person has checked them.
fn is_unreviewed(record: &Record) -> bool {
    let by_model = |source: &Source| source.questions.as_ref().is_some_and(|writer| writer != "rules");
    record.source.as_ref().is_some_and(|source| by_model(source) && !source.reviewed)
}

fn unasked(record: &Record, view: View, index: usize) -> Prediction {
    let question = &record.questions[index];
    Prediction {
        category: record.category.clone(),
        relation: record.relation,
        answer_map: record.answer_map.clone(),
        model_labelled: is_unreviewed(record) && !question.answer.is_empty(),
        benchmark: record.benchmark.clone(),
        benchmark_fields: record.benchmark.as_ref().map(|_| question.extra.clone()).unwrap_or_default(),
        ..Prediction::unasked(&record.id, index, view, question)
    }
}

fn survey(record: Record, options: &EvalOptions) -> Result<Surveyed> {
    let digests = || -> Result<_> {
        let cluster = record.cluster()?;
        let questions: Vec<_> =
            (0..record.questions.len()).map(|index| unasked(&record, View::Image, index)).collect();
        let content = json!([cluster, record.text_view()?, questions]);
        let prompts: Vec<_> = options.prompts(&record)?.into_iter().map(|prompt| prompt.text).collect();
        Ok((cluster, file::key(&content.to_string()), file::key(&json!(prompts).to_string())))
    };
    let (cluster, content, prompts) = digests().with_context(|| record.origin.to_string())?;
    Ok(Surveyed { record, cluster, content, prompts })
}

fn swap_images(entries: &mut [Entry], seed: u64) -> Result<()> {
    let owners: BTreeMap<&str, usize> = entries.iter().map(|entry| (&*entry.cluster, entry.record)).collect();
    let donors = swap::donors(&owners, seed)?;
    let shown: Vec<usize> = entries.iter().map(|entry| donors[&*entry.cluster]).collect();
    entries.iter_mut().zip(shown).for_each(|(entry, shown)| entry.shown = shown);
    Ok(())
}
