//! The form for a small model: it fills in a frame and answers the question. The second question
//! comes from the frame, so the two are equivalent however little the model can reason.

use std::collections::HashSet;

use anyhow::Result;
use minijinja::context;
use minijinja::value::Serde;
use rand::seq::IndexedRandom;
use serde_json::json;

use super::check::{Flaw, wording};
use super::frame::{Filled, Frame, yes_or_no};
use super::notes::Things;
use super::plan::Order;
use super::verify::one_of;
use super::{ANSWER_TOKENS, Draft, Form, Proposer, WRITING_TEMPERATURE, labelled};
use crate::data::Record;
use crate::generate::pairs::refute;
use crate::respond::{Prompt, Shape};
use crate::{answer, seed};

/// A server wraps the question in JSON, which a small model pads with white space.
const TOKENS: usize = 80;
pub(super) const LIST_TOKENS: usize = 40;
const LIST_START: &str = "Objects:";
const LIST_PATTERN: &str = r"Objects: [A-Za-z]+( [a-z]+){0,2}(, [A-Za-z]+( [a-z]+){0,2}){2,5}\.?";

impl Proposer<'_> {
    /// What is in each image: by its boxes, or else as the model lists it.
    pub(super) fn things(&self, sources: &[Record]) -> Result<Vec<Things>> {
        let boxed = sources.iter().map(|source| self.boxed_things(source)).collect::<Result<Vec<_>>>()?;
        let listing = |(source, _)| self.listing_prompt(source);
        let bare = sources.iter().zip(&boxed).filter(|(_, things)| things.is_none());
        let mut lists =
            self.ask(&bare.map(listing).collect::<Result<Vec<_>>>()?, 0.0, LIST_TOKENS)?.into_iter();
        let mut listed = || Things::listed(&lists.next().flatten().unwrap_or_default());
        Ok(boxed.into_iter().map(|things| things.unwrap_or_else(&mut listed)).collect())
    }

    pub(super) fn listing_prompt(&self, source: &Record) -> Result<Prompt> {
        let prompt = self.prompt_about(source, Form::Framed, "things.jinja", context! {})?;
        Ok(Prompt {
            reply_start: LIST_START.to_owned(),
            shape: Some(Shape::text(LIST_PATTERN.to_owned())),
            ..prompt
        })
    }

    fn boxed_things(&self, source: &Record) -> Result<Option<Things>> {
        let Some(things) = Things::boxed(source)? else { return Ok(None) };
        let frames = self.categories().flat_map(|category| &category.frames);
        let positions = frames.flat_map(|frame| frame.positions(&things).unwrap_or_default());
        Ok(Some(Things { unclear: refute::unclear_positions(source, positions)?, ..things }))
    }

    fn framed_prompt(&self, order: &Order, frame: &Frame) -> Result<Prompt> {
        let values = context! {
            category => context! { name => order.category.name.as_str(), asks => order.category.asks.as_str() },
            example => frame.example.as_str(),
            outline => frame.outline(),
            things => Serde(frame.subjects(order.things)),
            options => Serde(&frame.options),
            guided => self.model.continues_replies(),
        };
        let pattern = frame.pattern(order.things);
        let fields = json!({"question": {"type": "string", "pattern": for_schema(&pattern)}});
        Ok(Prompt {
            reply_start: frame.start().to_owned(),
            shape: Some(Shape::object(pattern, fields)),
            seed: order.seed,
            ..self.prompt_about(order.source, Form::Framed, "framed.jinja", values)?
        })
    }

    pub(super) fn write_in_frames<'a>(&self, orders: Vec<Order<'a>>) -> Result<Vec<Draft<'a>>> {
        let prompts = orders.iter().map(|order| self.framed_prompt(order, order.frame()));
        let written = self.ask(&prompts.collect::<Result<Vec<_>>>()?, WRITING_TEMPERATURE, TOKENS)?;

        let (mut filled, mut seen, mut prompts) = (Vec::new(), HashSet::new(), Vec::new());
        for (order, reply) in orders.iter().zip(&written) {
            let read = reply.as_ref().map_or(Ok(Err(Flaw::CallFailed)), |reply| read(order, reply))?;
            // Found now, a duplicate costs no answers.
            let read = read.and_then(|read| {
                seen.insert((&order.source.id, wording(&read.questions()[0])))
                    .then_some(read)
                    .ok_or(Flaw::Duplicate)
            });
            for (read, question) in read.iter().flat_map(|read| std::iter::repeat(read).zip(read.questions()))
            {
                let values = context! { from_boxes => refute::in_words(order.source, &question)?, question };
                let prompt = self.prompt_about(order.source, Form::Framed, "answer.jinja", values)?;
                prompts.push(Prompt { shape: one_of(&read.possible_answers()), ..prompt });
            }
            filled.push(read);
        }

        let mut replies = self.ask(&prompts, 0.0, ANSWER_TOKENS)?.into_iter();
        let draft = |((order, filled), reply): ((Order<'a>, Result<Filled, Flaw>), Option<String>)| {
            let pair = filled.and_then(|filled| {
                let replies: Vec<_> = replies.by_ref().take(filled.questions().len()).collect();
                pair(
                    &order,
                    &filled,
                    &replies.into_iter().collect::<Option<Vec<_>>>().ok_or(Flaw::CallFailed)?,
                )
            });
            self.draft(order, reply, pair)
        };
        Ok(orders.into_iter().zip(filled).zip(written).map(draft).collect())
    }
}

/// A schema's patterns are JavaScript's, which lack some of Rust's escapes. llama.cpp fails on `\-`.
fn for_schema(pattern: &str) -> String {
    let unescape = |pattern: String, mark| pattern.replace(&format!(r"\{mark}"), mark);
    ["-", "#", "&", "~"].into_iter().fold(format!("^{pattern}$"), unescape)
}

fn read<'a>(order: &Order<'a>, reply: &str) -> Result<Result<Filled<'a>, Flaw>> {
    let Some(filled) = order.frame().read(reply, order.things)? else { return Ok(Err(Flaw::Malformed)) };
    let is_unclear = order.things.unclear.contains(&filled.questions()[0]);
    Ok(if is_unclear { Err(Flaw::Unsure) } else { Ok(filled) })
}

/// A small model tends to pick an option by its place, so its answer counts only if it is the same
/// in both orders. It also tends to write the true option first, so the order is drawn anew.
fn pair(order: &Order, filled: &Filled, replies: &[String]) -> Result<Record, Flaw> {
    let (questions, possible) = (filled.questions(), filled.possible_answers());
    let read = |(question, reply): (&String, &String)| {
        let answer = answer::parse(reply, &labelled(question, ""))?;
        possible.iter().find(|possible| answer::same(possible, &answer))
    };
    let answers: Vec<_> =
        questions.iter().zip(replies).map(read).collect::<Option<_>>().ok_or(Flaw::Unsure)?;
    let answer =
        answers.iter().all(|other| *other == answers[0]).then_some(answers[0]).ok_or(Flaw::Unsure)?;

    let mut rng = seed::rng(order.seed, "second question", &[]);
    let (second, answer_map) = filled.second(answer, order.wanted, &mut rng).ok_or(Flaw::Unsure)?;
    let first = questions.choose(&mut rng).expect("a frame has a question");
    let questions = vec![labelled(first, answer), labelled(&second, yes_or_no(order.wanted))];
    Ok(Record { questions, answer_map, ..Record::default() })
}
