//! Holding replies to regular expressions: at each step, only tokens that can still lead to a match.

use std::collections::HashMap;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use candle_core::Tensor;
use rayon::prelude::*;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use samesight_kernels::MASKED;
use tokenizers::Tokenizer;

use crate::model::Model;
use crate::sample::Guide;

/// For one pattern's states, which are made as they are reached.
const AUTOMATON_BYTES: usize = 64 << 20;

/// The text of each token, laid out so that tokens which start alike are tried together.
pub(crate) struct Vocabulary {
    /// By id. Empty for a control token, and for a part of a character.
    texts: Vec<String>,
    /// The ids that have a text, in its order, each with the bytes that it shares with the one before.
    sorted: Vec<(u32, usize)>,
}

impl Vocabulary {
    fn of(tokenizer: &Tokenizer) -> Self {
        let text = |id| {
            tokenizer.decode(&[id], true).ok().filter(|text| !text.contains(char::REPLACEMENT_CHARACTER))
        };
        let ids = 0..tokenizer.get_vocab_size(true) as u32;
        Self::new(ids.into_par_iter().map(|id| text(id).unwrap_or_default()).collect())
    }

    fn new(texts: Vec<String>) -> Self {
        let mut ids: Vec<_> = (0..texts.len()).filter(|&id| !texts[id].is_empty()).collect();
        ids.sort_unstable_by_key(|&id| &texts[id]);
        let mut previous = "";
        let with_shared = |id: usize| {
            let before = std::mem::replace(&mut previous, &texts[id]);
            (id as u32, before.bytes().zip(texts[id].bytes()).take_while(|(a, b)| a == b).count())
        };
        Self { sorted: ids.into_iter().map(with_shared).collect(), texts }
    }
}

struct Fit<'v> {
    id: u32,
    text: &'v [u8],
    leads_to: LazyStateID,
}

struct Automaton {
    dfa: DFA,
    states: Cache,
    /// The tokens that may come next, for the states that replies have been in.
    allowed: HashMap<LazyStateID, Vec<u32>>,
}

impl Automaton {
    fn new(pattern: &str) -> Result<Self> {
        // Clearing the cache would renumber the states, so a full one is an error.
        let config = DFA::config()
            .match_kind(MatchKind::All)
            .cache_capacity(AUTOMATON_BYTES)
            .minimum_cache_clear_count(Some(0));
        // Many chat templates leave the space after "Assistant:" to the reply.
        let dfa = DFA::builder().configure(config).build(&format!(r" ?(?:{pattern})\z"));
        let dfa = dfa.with_context(|| format!("cannot hold replies to the pattern {pattern:?}"))?;
        Ok(Self { states: dfa.create_cache(), dfa, allowed: HashMap::new() })
    }

    fn after(&mut self, mut text: impl Iterator<Item = u8>) -> Result<LazyStateID> {
        let start = self.dfa.start_state(&mut self.states, &start::Config::new().anchored(Anchored::Yes))?;
        Ok(text.try_fold(start, |state, byte| self.dfa.next_state(&mut self.states, state, byte))?)
    }

    /// The tokens that may follow `state`, with `stops` where the reply is whole or cannot go on.
    fn allowed(&mut self, state: LazyStateID, vocabulary: &Vocabulary, stops: &[u32]) -> Result<&[u32]> {
        if !self.allowed.contains_key(&state) {
            let (fitting, mut tokens) = (self.fitting(state, vocabulary)?, Vec::new());
            for (place, token) in fitting.iter().enumerate() {
                if !self.is_outgrown(token.text, token.leads_to, &fitting[place + 1..])? {
                    tokens.push(token.id);
                }
            }
            if tokens.is_empty() || self.may_end(state)? {
                tokens.extend(stops);
            }
            self.allowed.insert(state, tokens);
        }
        Ok(&self.allowed[&state])
    }

    fn may_end(&mut self, state: LazyStateID) -> Result<bool> {
        Ok(self.dfa.next_eoi_state(&mut self.states, state)?.is_match())
    }

    /// The tokens after which a match is still possible, in the order of their texts.
    fn fitting<'v>(&mut self, state: LazyStateID, vocabulary: &'v Vocabulary) -> Result<Vec<Fit<'v>>> {
        // The states after each byte of the last token tried, as far as they were alive.
        let (mut path, mut fitting) = (vec![state], Vec::new());
        for &(id, shared) in &vocabulary.sorted {
            if shared >= path.len() {
                continue;
            }
            path.truncate(shared + 1);
            let text = vocabulary.texts[id as usize].as_bytes();
            for &byte in &text[shared..] {
                match self.dfa.next_state(&mut self.states, path[path.len() - 1], byte)? {
                    next if next.is_dead() => break,
                    next => path.push(next),
                }
            }
            fitting.extend(path.get(text.len()).map(|&leads_to| Fit { id, text, leads_to }));
        }
        Ok(fitting)
    }

    /// Whether every match that starts with `text` also starts with a longer token among `later`.
    /// Such a token only distorts the choice: a model that wants " a" would get " animals".
    fn is_outgrown(&mut self, text: &[u8], state: LazyStateID, later: &[Fit]) -> Result<bool> {
        if !later.first().is_some_and(|next| next.text.starts_with(text)) || self.may_end(state)? {
            return Ok(false);
        }
        for byte in 0..=u8::MAX {
            let next = self.dfa.next_state(&mut self.states, state, byte)?;
            if next.is_dead() {
                continue;
            }
            let longer = [text, &[byte]].concat();
            let from = &later[later.partition_point(|token| token.text < &longer[..])..];
            if from.first().is_none_or(|token| token.text != longer)
                && !self.is_outgrown(&longer, next, from)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// A [`Guide`] with a regular expression for each request.
pub struct Patterns<'a> {
    model: &'a Model,
    vocabulary: &'a Vocabulary,
    automata: Vec<Mutex<Automaton>>,
    /// Each request's automaton, and the words that its reply was started with.
    requests: Vec<Option<(usize, &'a str)>>,
}

impl<'a> Patterns<'a> {
    /// Takes for each request the pattern of its whole reply and the words that the prompt starts
    /// that reply with, or `None` to leave it free.
    pub fn new(
        model: &'a Model,
        patterns: impl IntoIterator<Item = Option<(&'a str, &'a str)>>,
    ) -> Result<Self> {
        let (mut automata, mut places) = (Vec::new(), HashMap::new());
        let mut place = |(pattern, start): (&'a str, &'a str)| {
            let place = *places.entry(pattern).or_insert(automata.len());
            if place == automata.len() {
                automata.push(Automaton::new(pattern)?);
            }
            ensure!(
                !automata[place].after(start.bytes())?.is_dead(),
                "{start:?} starts no match of {pattern:?}"
            );
            Ok((place, start))
        };
        let requests =
            patterns.into_iter().map(|pattern| pattern.map(&mut place).transpose()).collect::<Result<_>>()?;
        let vocabulary = model.chat.vocabulary.get_or_init(|| Vocabulary::of(&model.chat.tokenizer));
        Ok(Self { model, vocabulary, automata: automata.into_iter().map(Mutex::new).collect(), requests })
    }
}

impl Guide for Patterns<'_> {
    fn steers_alike(&self, first: usize, second: usize) -> bool {
        self.requests[first] == self.requests[second]
    }

    fn bias(&self, request: usize, reply: &[u32]) -> Result<Tensor> {
        let (decoder, vocabulary) = (&self.model.decoder, self.vocabulary);
        let mut bias =
            vec![if self.requests[request].is_some() { MASKED } else { 0.0 }; decoder.config.vocab_size];
        if let Some((place, start)) = self.requests[request] {
            let mut automaton = self.automata[place].lock().expect("nothing panics while holding the lock");
            let written = reply.iter().flat_map(|&id| vocabulary.texts[id as usize].bytes());
            let state = automaton.after(start.bytes().chain(written))?;
            for &id in automaton.allowed(state, vocabulary, &self.model.chat.stops)? {
                // A tokenizer may have added tokens that the model has no row for.
                bias.get_mut(id as usize).into_iter().for_each(|bias| *bias = 0.0);
            }
        }
        Ok(Tensor::from_vec(bias, decoder.config.vocab_size, &decoder.device)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STOP: u32 = 0;
    const TEXTS: [&str; 12] = ["", " ", " n", " no", " not", "n", "no", "o", "o.", ".", "é", "yes"];

    fn allowed(pattern: &str, written: &str) -> Vec<&'static str> {
        let (vocabulary, mut automaton) =
            (Vocabulary::new(TEXTS.map(String::from).into()), Automaton::new(pattern).unwrap());
        let state = automaton.after(written.bytes()).unwrap();
        let mut ids = automaton.allowed(state, &vocabulary, &[STOP]).unwrap().to_vec();
        ids.sort_unstable();
        ids.into_iter().map(|id| TEXTS[id as usize]).collect()
    }

    #[test]
    fn only_tokens_that_can_lead_to_a_match_are_allowed() {
        let pattern = r"(yes|no|noé)\.?";
        assert_eq!(allowed(pattern, ""), [" ", " no", "no", "yes"]);
        assert_eq!(allowed(pattern, " n"), ["o", "o."]);
        assert_eq!(allowed(pattern, "no"), ["", ".", "é"]);
        assert_eq!(allowed(pattern, "no."), [""]);
    }

    #[test]
    fn a_short_token_stays_where_some_match_needs_it() {
        assert_eq!(allowed("not", ""), [" not", "no"]);
        assert_eq!(allowed("not|né", ""), [" n", " not", "n", "no"]);
    }

    #[test]
    fn a_reply_that_no_token_can_continue_stops() {
        assert_eq!(allowed("noß", "no"), [""]);
    }
}
