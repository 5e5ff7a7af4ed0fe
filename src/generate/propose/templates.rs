//! The proposer's prompts and categories: built in, or replaced by the user's files.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};
use serde::Deserialize;

use super::frame::Frame;
use super::free::Written;
use crate::output;

const CATEGORIES: &str = "categories.toml";
const BUILT_IN: [(&str, &str); 7] = [
    (CATEGORIES, include_str!("templates/categories.toml")),
    ("answer.jinja", include_str!("templates/answer.jinja")),
    ("follows.jinja", include_str!("templates/follows.jinja")),
    ("framed.jinja", include_str!("templates/framed.jinja")),
    ("free.jinja", include_str!("templates/free.jinja")),
    ("notes.jinja", include_str!("templates/notes.jinja")),
    ("things.jinja", include_str!("templates/things.jinja")),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Category {
    pub name: String,
    pub asks: String,
    pub example: Written,
    #[serde(default)]
    pub frames: Vec<Frame>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CategoryFile {
    #[serde(default)]
    groups: BTreeMap<String, Vec<String>>,
    category: Vec<Category>,
}

pub(super) struct Templates {
    prompts: Environment<'static>,
    pub categories: Vec<Category>,
    /// Changes with the text of any file.
    pub digest: String,
}

/// Writes the built-in files into `folder`, for a user to edit, and returns their names.
pub fn write_templates(folder: &Path) -> Result<Vec<&'static str>> {
    let write = |(name, text): (&'static str, &str)| {
        output::write_atomically(&folder.join(name), |out| Ok(out.write_all(text.as_bytes())?)).map(|()| name)
    };
    BUILT_IN.into_iter().map(write).collect()
}

impl Templates {
    /// The built-in files, but for those that `folder` has.
    pub fn load(folder: Option<&Path>) -> Result<Self> {
        let mut files: BTreeMap<_, _> = BUILT_IN.map(|(name, text)| (name, text.to_owned())).into();
        let Some(folder) = folder else { return Self::parse(files) };
        let replaced = replace(&mut files, folder).and_then(|()| Self::parse(files));
        replaced.with_context(|| format!("cannot use the templates in {}", folder.display()))
    }

    fn parse(mut files: BTreeMap<&'static str, String>) -> Result<Self> {
        let digest = blake3::hash(&serde_json::to_vec(&files)?).to_hex()[..16].to_owned();
        let categories = categories(&files.remove(CATEGORIES).unwrap_or_default()).context(CATEGORIES)?;
        let mut prompts = Environment::new();
        prompts.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
        // A mistyped variable would otherwise leave a hole in every prompt.
        prompts.set_undefined_behavior(UndefinedBehavior::Strict);
        files.into_iter().try_for_each(|(name, text)| prompts.add_template_owned(name, text))?;
        Ok(Self { prompts, categories, digest })
    }

    pub fn render(&self, name: &str, values: Value) -> Result<String> {
        Ok(self.prompts.get_template(name)?.render(values)?.trim().to_owned())
    }
}

fn replace(files: &mut BTreeMap<&'static str, String>, folder: &Path) -> Result<()> {
    let names = BUILT_IN.map(|(name, _)| name).join(", ");
    let mut replaced = 0;
    for entry in fs::read_dir(folder)? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name().display().to_string()))?;
        if let Some(text) = files.get_mut(name.as_str()) {
            *text = fs::read_to_string(path).context(name)?;
            replaced += 1;
        } else if !name.starts_with('.') && (name.ends_with(".jinja") || name.ends_with(".toml")) {
            bail!("{name} would not be used; the templates are {names}");
        }
    }
    ensure!(replaced > 0, "it has none of {names}; `samesight data templates` writes them");
    Ok(())
}

fn categories(text: &str) -> Result<Vec<Category>> {
    let CategoryFile { groups, category: mut categories } = toml::from_str(text)?;
    ensure!(!categories.is_empty(), "there is no category");
    let mut names = HashSet::new();
    for Category { name, frames, .. } in &mut categories {
        ensure!(names.insert(name.clone()), "two categories are called {name:?}");
        for frame in frames {
            let members = |group: &String| {
                groups.get(group).cloned().with_context(|| format!("there is no group {group:?}"))
            };
            frame.suits = frame.suits.iter().map(members).collect::<Result<Vec<_>>>()?.concat();
            frame.check().with_context(|| format!("the frame {:?}", frame.question))?;
        }
    }
    Ok(categories)
}
