//! The families of claims, and the question templates of each.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

static WORDING: LazyLock<HashMap<Family, Vec<Form>>> = LazyLock::new(|| {
    let files = [
        include_str!("wording.toml"),
        include_str!("wording_shop.toml"),
        include_str!("wording_scenes.toml"),
    ];
    toml::from_str(&files.concat()).expect("the wording files are valid")
});

/// What a claim says. Each has its section in a wording file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Higher,
    Extreme,
    HasValue,
    Rises,
    MoreThan,
    Exactly,
    Present,
    LeftOf,
    Above,
    OnTheLeft,
    AtTheTop,
    Larger,
    Wide,
    Tall,

    Outranks,
    Costs,
    InStock,
    Wanted,

    Doing,
    InState,
    Outnumber,
    SameShelf,
    Nearer,
    Toppled,
    Needed,
    PushedFromLeft,
    HitEarly,
    Lights,
    HeadingFor,
    UsedTo,
    Heavier,
    Heaviest,
    MovingRight,
    Faster,
    Earlier,
    ChangesIn,
}

impl Family {
    pub fn category(self) -> &'static str {
        match self {
            Self::Higher | Self::Outranks => "comparison",
            Self::Extreme => "extremes",
            Self::HasValue | Self::Costs => "lookup",
            Self::Rises => "trend",
            Self::MoreThan | Self::Exactly => "count",
            Self::Present => "presence",
            Self::LeftOf | Self::Above | Self::OnTheLeft | Self::AtTheTop => "position",
            Self::Larger | Self::Wide | Self::Tall => "size",
            Self::InStock => "availability",
            Self::Wanted => "navigation",
            Self::Doing | Self::InState => "action",
            Self::Outnumber => "counting",
            Self::SameShelf | Self::Nearer => "spatial",
            Self::Toppled | Self::Needed | Self::PushedFromLeft | Self::HitEarly => "causal",
            Self::Lights | Self::HeadingFor => "causal",
            Self::UsedTo | Self::Heavier | Self::Heaviest => "commonsense",
            Self::MovingRight | Self::Faster | Self::Earlier | Self::ChangesIn => "temporal",
        }
    }

    pub fn forms(self) -> &'static [Form] {
        &WORDING[&self]
    }
}

/// Which of two sets of templates words a question. They have none in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phrasing {
    Usual,
    /// Only for the benchmark's test split.
    HeldOut,
}

/// What an open question asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unknown {
    Item,
    Value,
    Count,
}

#[derive(Deserialize)]
pub enum Reply {
    /// The answer where the claim holds, then the one where it does not.
    #[serde(rename = "answers")]
    Closed([String; 2]),
    #[serde(rename = "asks")]
    Open(Unknown),
}

/// Wordings that share their answers.
#[derive(Deserialize)]
pub struct Form {
    #[serde(flatten)]
    pub reply: Reply,
    /// Whether the possible answers become the question's `choices`.
    #[serde(default)]
    pub listed: bool,
    wordings: Vec<String>,
    #[serde(default)]
    held_out: Vec<String>,
}

impl Form {
    pub fn wordings(&self, phrasing: Phrasing) -> &[String] {
        match phrasing {
            Phrasing::Usual => &self.wordings,
            Phrasing::HeldOut => &self.held_out,
        }
    }
}

#[cfg(test)]
pub fn templates(phrasing: Phrasing) -> std::collections::BTreeSet<&'static String> {
    WORDING.values().flatten().flat_map(|form| form.wordings(phrasing)).collect()
}
