//! Small pictures of things, built into the binary.

use std::collections::HashMap;
use std::sync::LazyLock;

/// The side of every icon's square, in its own units.
pub const SIDE: f64 = 32.0;

static ICONS: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    let files = [
        include_str!("drawn.toml"),
        include_str!("emoji.toml"),
        include_str!("people.toml"),
        include_str!("silhouettes.toml"),
    ];
    toml::from_str(&files.concat()).expect("the icon files are valid")
});

/// The SVG elements of the thing called `name`.
pub fn elements(name: &str) -> &'static str {
    ICONS.get(&name.replace(' ', "-")).expect("all that is drawn has an icon")
}
