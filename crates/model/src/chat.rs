//! The chat template and the tokenizer: from a user's turn to tokens, and from tokens to text.

use std::collections::HashMap;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, context};
use serde_json::Value;
use tokenizers::Tokenizer;

use crate::checkpoint::Folder;
use crate::family::{Piece, Processor};
use crate::pattern::Vocabulary;
use crate::prompt::Token;

/// Stands for the user's text while the template is searched for control tokens, so that the text
/// itself never is. A private-use character, which no template contains.
const USER_TEXT: &str = "\u{e000}";

/// The small files that a [`Chat`] is made from.
pub(crate) struct ChatFiles {
    template: String,
    tokenizer_config: Value,
    generation_config: Value,
}

impl ChatFiles {
    pub fn read(folder: &Folder) -> Result<Self> {
        ensure!(folder.has("tokenizer.json"), "{} has no tokenizer.json", folder.0.display());
        let tokenizer_config: Value = folder.json("tokenizer_config.json")?;
        let template = if folder.has("chat_template.jinja") {
            folder.text("chat_template.jinja")?
        } else {
            let own_file = folder.optional_json("chat_template.json")?;
            let template = own_file["chat_template"].as_str().or(tokenizer_config["chat_template"].as_str());
            template.context("it has no chat template; use an instruction-tuned model")?.to_owned()
        };
        Ok(Self {
            template,
            tokenizer_config,
            generation_config: folder.optional_json("generation_config.json")?,
        })
    }

    /// A token such as `eos_token`, which is saved as a string or as an object.
    fn named_token(&self, name: &str) -> Option<&str> {
        let token = &self.tokenizer_config[name];
        token.as_str().or(token["content"].as_str())
    }
}

pub(crate) struct Chat {
    templates: Environment<'static>,
    pub tokenizer: Tokenizer,
    controls: HashMap<String, u32>,
    /// The tokens that end a reply.
    pub stops: Vec<u32>,
    /// Made when a reply is first held to a pattern.
    pub vocabulary: OnceLock<Vocabulary>,
}

impl Chat {
    pub fn load(folder: &Folder, files: &ChatFiles) -> Result<Self> {
        let path = folder.0.join("tokenizer.json");
        let mut tokenizer = Tokenizer::from_file(&path)
            .map_err(|error| anyhow!("cannot read {}: {error}", path.display()))?;
        tokenizer.set_encode_special_tokens(true);
        tokenizer.with_padding(None).with_truncation(None).map_err(anyhow::Error::from_boxed)?;
        let added = tokenizer.get_added_tokens_decoder().into_iter();
        let controls =
            added.filter(|(_, token)| token.special).map(|(id, token)| (token.content, id)).collect();

        let listed = &files.generation_config["eos_token_id"];
        let listed = listed.as_array().map_or(std::slice::from_ref(listed), Vec::as_slice);
        let mut stops: Vec<u32> = listed.iter().filter_map(Value::as_u64).map(|id| id as u32).collect();
        stops.extend(files.named_token("eos_token").and_then(|token| tokenizer.token_to_id(token)));
        ensure!(!stops.is_empty(), "{} names no token that ends a reply", folder.0.display());

        let mut templates = Environment::new();
        templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        templates
            .add_template_owned("chat", files.template.clone())
            .context("cannot read the chat template")?;
        for name in ["bos_token", "eos_token"] {
            templates.add_global(name, files.named_token(name).unwrap_or_default().to_owned());
        }
        Ok(Self { templates, tokenizer, controls, stops, vocabulary: OnceLock::new() })
    }

    /// The ids that no reply may hold: the frames of images, and the unused rows that pad an output
    /// head of `vocabulary` rows.
    pub fn unsayable(&self, processor: &dyn Processor, vocabulary: usize) -> Vec<u32> {
        let framing = processor.framing_tokens().into_iter().filter_map(|name| self.control(&name));
        let unused = (0..vocabulary as u32).rev().take_while(|&id| self.tokenizer.id_to_token(id).is_none());
        framing.chain(unused).collect()
    }

    fn control(&self, name: &str) -> Option<u32> {
        self.controls.get(name).copied()
    }

    /// The tokens of a turn with `images` (each a key and a size) before `text`, and of the words
    /// that its reply starts with.
    pub fn tokens(
        &self,
        processor: &dyn Processor,
        images: &[(u128, (u32, u32))],
        text: &str,
        reply_start: &str,
    ) -> Result<Vec<Token>> {
        let mut turn = Turn { chat: self, tokens: Vec::new(), pending: String::new(), next_position: 0 };
        let mut unplaced = images.iter();
        for piece in self.template_pieces(images.len())? {
            match piece {
                Piece::Control(name) if name == processor.image_token() => {
                    let &(key, size) =
                        unplaced.next().context("the chat template adds an image of its own")?;
                    turn.push_image(self.id_of(&name)?, key, processor.placeholder(size))?;
                }
                Piece::Control(name) => turn.push_control(&name)?,
                Piece::Text(frame) => turn.pending += &frame.replace(USER_TEXT, text),
                Piece::Features(_) => unreachable!("a template holds only text and control tokens"),
            }
        }
        ensure!(unplaced.next().is_none(), "the chat template leaves out an image");
        if !reply_start.is_empty() && !turn.pending.ends_with(char::is_whitespace) {
            turn.pending.push(' ');
        }
        turn.pending += reply_start;
        turn.flush()?;
        Ok(turn.tokens)
    }

    fn id_of(&self, name: &str) -> Result<u32> {
        self.control(name).with_context(|| format!("the tokenizer lacks the control token {name}"))
    }

    fn template_pieces(&self, images: usize) -> Result<Vec<Piece>> {
        let mut content = vec![context! { type => "image" }; images];
        content.push(context! { type => "text", text => USER_TEXT });
        let values = context! { messages => vec![context! { role => "user", content }], add_generation_prompt => true };
        let rendered =
            self.templates.get_template("chat")?.render(values).context("the chat template failed")?;
        ensure!(rendered.contains(USER_TEXT), "the chat template leaves out the user's text");

        let present: Vec<&String> = self.controls.keys().filter(|name| rendered.contains(*name)).collect();
        let (mut pieces, mut rest) = (Vec::new(), rendered.as_str());
        let earliest_and_longest = |rest: &str| {
            let found = present.iter().filter_map(|name| Some((rest.find(*name)?, *name)));
            found.min_by_key(|(at, name)| (*at, std::cmp::Reverse(name.len())))
        };
        while let Some((at, name)) = earliest_and_longest(rest) {
            pieces.extend([Piece::Text(rest[..at].to_owned()), Piece::Control(name.clone())]);
            rest = &rest[at + name.len()..];
        }
        pieces.push(Piece::Text(rest.to_owned()));
        Ok(pieces)
    }
}

/// Tokens under construction. Adjacent text is tokenised as one, as it is in a rendered prompt.
struct Turn<'a> {
    chat: &'a Chat,
    tokens: Vec<Token>,
    pending: String,
    next_position: u32,
}

impl Turn<'_> {
    fn push_id(&mut self, id: u32) {
        self.tokens.push(Token::text(id, self.next_position));
        self.next_position += 1;
    }

    fn flush(&mut self) -> Result<()> {
        if !self.pending.is_empty() {
            let encoding = self.chat.tokenizer.encode_fast(std::mem::take(&mut self.pending), false);
            encoding.map_err(anyhow::Error::from_boxed)?.get_ids().iter().for_each(|&id| self.push_id(id));
        }
        Ok(())
    }

    fn push_control(&mut self, name: &str) -> Result<()> {
        self.flush()?;
        self.push_id(self.chat.id_of(name)?);
        Ok(())
    }

    fn push_image(&mut self, id: u32, key: u128, placeholder: Vec<Piece>) -> Result<()> {
        let mut rows = 0..;
        for piece in placeholder {
            match piece {
                Piece::Text(text) => self.pending += &text,
                Piece::Control(name) => self.push_control(&name)?,
                Piece::Features(offsets) => {
                    self.flush()?;
                    let start = self.next_position;
                    for (offset, row) in offsets.iter().zip(&mut rows) {
                        self.tokens.push(Token {
                            id,
                            feature: Some((key, row)),
                            position: offset.map(|axis| start + axis),
                        });
                    }
                    self.next_position += offsets.iter().flatten().max().map_or(0, |last| last + 1);
                }
            }
        }
        Ok(())
    }
}
