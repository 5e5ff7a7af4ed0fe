//! Decoding on the prompt tree. Replies stay one row for as long as their tokens are equal.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use candle_core::Tensor;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use samesight_kernels::{Cutoff, PAGE, Visibility, argmax, draw, keep_likeliest, softmax};
use serde::{Deserialize, Serialize};

use crate::model::Model;
use crate::prompt::{Prompt, Token};
use crate::tree::{Tree, batches};

/// Bounds on one batch, and so on its cache.
struct Room {
    prompt_tokens: usize,
    reply_tokens: usize,
    replies: usize,
}

const CPU_ROOM: Room = Room { prompt_tokens: 4096, reply_tokens: 32_768, replies: 256 };
/// Beyond this many, a GPU is no faster for a larger batch.
const GPU_REPLIES: usize = 1024;

/// Neighbouring replies that share pages of the cache. Each attends over its lane's pages, so a
/// wider lane wastes arithmetic and a narrower one memory.
const LANE: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// 0 is greedy.
    pub temperature: f32,
    pub min_new_tokens: usize,
    pub max_new_tokens: usize,
    /// Confines the draws. Log-probabilities stay those of the whole distribution.
    pub cutoff: Cutoff,
}

impl Sampling {
    /// What logits are multiplied by. Greedy replies are scored at temperature 1.
    pub(crate) fn scale(&self) -> f32 {
        if self.temperature > 0.0 { self.temperature.recip() } else { 1.0 }
    }
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub prompt: &'a Prompt,
    /// Decides the reply's random numbers alone, whatever else is in the batch.
    pub seed: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// With the token that ended the reply, if one did.
    pub tokens: Vec<u32>,
    /// Of each token as it was drawn; empty for a greedy reply.
    pub log_probs: Vec<f32>,
    pub truncated: bool,
}

/// Steers replies token by token.
pub trait Guide {
    /// Whether two requests get the same bias after the same tokens, and so may share a row.
    fn steers_alike(&self, first: usize, second: usize) -> bool;

    /// What is added to the logits of the token after `reply`: `[vocabulary]`, f32.
    fn bias(&self, request: usize, reply: &[u32]) -> Result<Tensor>;
}

/// A reply under way.
struct Draft {
    request: usize,
    rng: ChaCha8Rng,
    next_position: u32,
    sample: Sample,
}

/// Who sees each slot of the cache, as runs of drafts. Drafts that have a token in common stay
/// neighbours, since they are only ever reordered within a row.
struct Slots {
    owners: Vec<Range<usize>>,
    /// Each lane's next free slot; a multiple of the page size where it needs a new page.
    free: Vec<usize>,
}

impl Slots {
    fn new(tree: &Tree) -> Self {
        let mut owners = vec![0..0; tree.tokens.len().next_multiple_of(PAGE)];
        for (draft, path) in tree.paths.iter().enumerate() {
            for &row in path {
                let owners = &mut owners[row as usize];
                *owners = if owners.end == 0 { draft } else { owners.start }..draft + 1;
            }
        }
        Self { owners, free: vec![0; tree.paths.len().div_ceil(LANE)] }
    }

    fn claim(&mut self, drafts: &Range<usize>) -> u32 {
        let free = &mut self.free[drafts.start / LANE];
        if free.is_multiple_of(PAGE) {
            *free = self.owners.len();
            self.owners.resize(*free + PAGE, 0..0);
        }
        self.owners[*free] = drafts.clone();
        *free += 1;
        *free as u32 - 1
    }

    fn visibility(&self, rows: &[Range<usize>]) -> Visibility {
        let count_before = |draft: usize| rows.partition_point(|row| row.start < draft) as u32;
        let rows_before: Vec<u32> = (0..=self.free.len() * LANE).map(count_before).collect();
        let seen_by: Vec<_> =
            self.owners.iter().map(|drafts| rows_before[drafts.start]..rows_before[drafts.end]).collect();
        Visibility::new(rows.len(), &seen_by)
    }
}

/// Cuts `range` between neighbours that are not `alike`.
fn runs(range: Range<usize>, alike: impl Fn(usize, usize) -> bool) -> Vec<Range<usize>> {
    let indices: Vec<usize> = range.collect();
    indices.chunk_by(|&a, &b| alike(a, b)).map(|run| run[0]..run[0] + run.len()).collect()
}

impl Model {
    /// One reply per request, in order.
    pub fn sample(&self, requests: &[Request], sampling: &Sampling) -> Result<Vec<Sample>> {
        self.sample_streaming(requests, sampling, |_, _| Ok(()))
    }

    /// As [`Self::sample`], from the distribution that `guide` leaves.
    pub fn sample_guided(
        &self,
        requests: &[Request],
        sampling: &Sampling,
        guide: &dyn Guide,
    ) -> Result<Vec<Sample>> {
        self.sample_all(requests, sampling, Some(guide), |_, _| Ok(()))
    }

    /// As [`Self::sample`], calling `on_token` with a request's index and each of its tokens.
    pub fn sample_streaming(
        &self,
        requests: &[Request],
        sampling: &Sampling,
        on_token: impl FnMut(usize, u32) -> Result<()>,
    ) -> Result<Vec<Sample>> {
        self.sample_all(requests, sampling, None, on_token)
    }

    fn room(&self) -> Room {
        if self.device().is_cpu() {
            return CPU_ROOM;
        }
        let (config, heads) = (&self.decoder.config, self.decoder.config.heads());
        let per_token = config.num_hidden_layers * 2 * heads.keys * heads.dim * self.dtype().size_in_bytes();
        // The cache grows by half at a time, and the prompts' pass needs room beside it.
        let tokens = self.memory.working_bytes / 3 / per_token;
        let prompt_tokens = (tokens / 4).min(3 * self.memory.tree_tokens);
        Room { prompt_tokens, reply_tokens: tokens - prompt_tokens, replies: GPU_REPLIES }
    }

    fn sample_all(
        &self,
        requests: &[Request],
        sampling: &Sampling,
        guide: Option<&dyn Guide>,
        mut on_token: impl FnMut(usize, u32) -> Result<()>,
    ) -> Result<Vec<Sample>> {
        let Sampling { min_new_tokens, max_new_tokens, .. } = *sampling;
        ensure!(
            max_new_tokens >= min_new_tokens.max(1),
            "--max-new-tokens must be at least 1 and at least --min-new-tokens"
        );
        requests
            .iter()
            .try_for_each(|request| self.check_length(request.prompt.token_count(), max_new_tokens))?;
        let prompts: Vec<&[Token]> =
            requests.iter().map(|request| request.prompt.tokens.as_slice()).collect();
        let mut samples = vec![Sample::default(); requests.len()];
        let room = self.room();
        for batch in
            batches(&prompts, room.prompt_tokens, (room.reply_tokens / max_new_tokens).clamp(1, room.replies))
        {
            for draft in self.sample_batch(requests, &batch, sampling, guide, &mut on_token)? {
                samples[draft.request] = draft.sample;
            }
        }
        Ok(samples)
    }

    fn sample_batch(
        &self,
        requests: &[Request],
        batch: &[usize],
        sampling: &Sampling,
        guide: Option<&dyn Guide>,
        on_token: &mut impl FnMut(usize, u32) -> Result<()>,
    ) -> Result<Vec<Draft>> {
        let decoder = &self.decoder;
        let start = |&request: &usize| {
            let Request { prompt, seed } = requests[request];
            let rng = ChaCha8Rng::seed_from_u64(seed);
            Draft { request, rng, next_position: prompt.next_position(), sample: Sample::default() }
        };
        let mut drafts: Vec<Draft> = batch.iter().map(start).collect();
        let prompts = batch.iter().map(|&request| requests[request].prompt);
        let tree = Tree::new(prompts.clone().map(|prompt| prompt.tokens.as_slice()));
        let (mut cache, mut slots) = (decoder.new_cache()?, Slots::new(&tree));

        let last_row = |draft: usize| tree.paths[draft][tree.paths[draft].len() - 1];
        let share_a_row = |a: usize, b: usize| {
            last_row(a) == last_row(b) && guide.is_none_or(|guide| guide.steers_alike(batch[a], batch[b]))
        };
        let mut rows = runs(0..drafts.len(), share_a_row);
        let ends = Tensor::from_iter(rows.iter().map(|row| last_row(row.start)), &decoder.device)?;
        let prefill = decoder.tree_pass(&tree, self.network().see_all(prompts)?.values())?;
        let mut hidden = decoder.forward(&prefill, &mut cache)?.index_select(&ends, 0)?;

        for step in 0.. {
            let mut logits = decoder.logits(&hidden, Some(self.ban(step >= sampling.min_new_tokens)))?;
            if let Some(guide) = guide {
                let bias = |row: &Range<usize>| {
                    guide.bias(drafts[row.start].request, &drafts[row.start].sample.tokens)
                };
                logits = (logits + Tensor::stack(&rows.iter().map(bias).collect::<Result<Vec<_>>>()?, 0)?)?;
            }
            extend(&logits, sampling, &rows, &mut drafts)?;
            for row in std::mem::take(&mut rows) {
                drafts[row.clone()].sort_by_key(|draft| draft.sample.tokens[step]);
                for draft in &mut drafts[row.clone()] {
                    draft.sample.truncated = !self.chat.stops.contains(&draft.sample.tokens[step]);
                    on_token(draft.request, draft.sample.tokens[step])?;
                }
                rows.extend(runs(row, |a, b| drafts[a].sample.tokens[step] == drafts[b].sample.tokens[step]));
            }
            rows.retain(|row| drafts[row.start].sample.truncated);
            if rows.is_empty() || step + 1 == sampling.max_new_tokens {
                break;
            }

            let newest =
                |draft: &Draft| Token::text(draft.sample.tokens[step], draft.next_position + step as u32);
            let tokens: Vec<Token> = rows.iter().map(|row| newest(&drafts[row.start])).collect();
            let claimed = rows.iter().map(|row| slots.claim(row)).collect();
            let pass = decoder.pass(&tokens, &HashMap::new(), claimed, slots.visibility(&rows))?;
            hidden = decoder.forward(&pass, &mut cache)?;
        }
        Ok(drafts)
    }
}

/// Gives each draft a token from its row of `logits: [rows, vocabulary]`.
fn extend(logits: &Tensor, sampling: &Sampling, rows: &[Range<usize>], drafts: &mut [Draft]) -> Result<()> {
    let by_row = || (0..).zip(rows).flat_map(|(row, drafts)| drafts.clone().map(move |draft| (row, draft)));
    if sampling.temperature == 0.0 {
        let best = argmax(logits)?.flatten_all()?.to_vec1::<u32>()?;
        by_row().for_each(|(row, draft)| drafts[draft].sample.tokens.push(best[row as usize]));
        return Ok(());
    }
    let probabilities = keep_likeliest(&softmax(logits, sampling.scale(), None)?, sampling.cutoff)?;
    let draws: Vec<_> =
        by_row().map(|(row, draft)| (row, [(); 2].map(|()| drafts[draft].rng.random()))).collect();
    for ((_, draft), picked) in by_row().zip(draw(&probabilities, &draws)?) {
        ensure!(
            !picked.weight.is_nan(),
            "the model's outputs are not finite; if it is being trained, lower --lr"
        );
        drafts[draft].sample.tokens.push(picked.index as u32);
        drafts[draft].sample.log_probs.push(picked.weight.ln());
    }
    Ok(())
}
