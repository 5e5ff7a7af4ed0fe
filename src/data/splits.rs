//! Telling a data set's splits apart, and choosing among them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use regex::Regex;

use super::layout::SAMPLE_ROWS;
use super::{DataOptions, Dataset};

/// The value of `--split` that takes every split.
const ALL: &str = "all";

/// The split that a word of a file's or folder's name gives: `val2017` in `captions_val2017`.
pub fn named_in(name: &str) -> Option<String> {
    static SPLIT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(mini)?(train(ing|val)?|val(id|idation)?|dev|test(ing|dev)?)(mini|\d+k?)?$")
            .expect("the pattern is valid")
    });
    name.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .rfind(|word| SPLIT.is_match(word))
        .map(Into::into)
}

/// The split that the nearest of a file's folders below `root` is named after.
pub fn of_folders(file: &Path, root: &Path) -> Option<String> {
    let folders = file.parent()?.strip_prefix(root).ok()?;
    folders.iter().rev().find_map(|name| named_in(name.to_str()?))
}

/// Opens the split that the user named or else the one preferred, or all with no preference.
pub fn choose<T>(
    splits: &BTreeMap<String, T>,
    options: &DataOptions,
    preferred: &[&str],
    open: impl Fn(&T) -> Result<Dataset>,
) -> Result<Dataset> {
    let data = options.data.display();
    let names: Vec<_> = splits.keys().map(String::as_str).collect();
    let listed = names.join(", ");
    let open = |name: &str| open(&splits[name]);
    match options.split.as_deref() {
        Some(wanted) if wanted != ALL => match matching(&names, wanted)[..] {
            [name] => open(name),
            [] => bail!("{data} has no split `{wanted}`; it has {listed}"),
            ref several => bail!("--split {wanted} could be any of {}; name one", several.join(", ")),
        },
        _ if names.len() == 1 => open(names[0]),
        None if !preferred.is_empty() => {
            let mut chosen = None;
            for name in preferred.iter().flat_map(|prefix| starting_with(&names, prefix)) {
                if !withholds_labels(&chosen.insert((name, open(name)?)).1) {
                    break;
                }
            }
            let (name, dataset) =
                chosen.with_context(|| format!("{data} has the splits {listed}; choose one with --split"))?;
            eprintln!("Using the {name} split of {data} (it has {listed}; choose with --split)");
            Ok(dataset)
        }
        _ => {
            eprintln!("Using all splits of {data}: {listed}");
            let parts = names.iter().map(|&name| Ok((Some(name.to_owned()), open(name)?)));
            Ok(Dataset::chain(parts.collect::<Result<_>>()?))
        }
    }
}

/// Chooses by the records' `split` field, in data that is not split into files.
pub fn choose_rows(dataset: Dataset, options: &DataOptions, preferred: &[&str]) -> Result<Dataset> {
    let split_of = |index| Some(dataset.get(index).ok()?.extra.get("split")?.as_str()?.trim().to_lowercase());
    if options.split.as_ref().map_or(preferred.is_empty(), |wanted| wanted == ALL) {
        return Ok(dataset);
    }
    if (0..dataset.len().min(SAMPLE_ROWS)).find_map(split_of).is_none() {
        return match &options.split {
            Some(wanted) if !is_named_after(&options.data, wanted) => {
                bail!("{} has no splits; leave out --split {wanted}", options.data.display())
            }
            _ => Ok(dataset),
        };
    }
    let mut splits = BTreeMap::<_, Vec<_>>::new();
    let mut unreadable = Vec::new();
    let names: Vec<_> = (0..dataset.len()).into_par_iter().map(split_of).collect();
    for (index, name) in names.into_iter().enumerate() {
        match name {
            None if dataset.get(index).is_err() => unreadable.push(index),
            name => splits.entry(name.unwrap_or_else(|| "unnamed".into())).or_default().push(index),
        }
    }
    // A bad row may belong to any split, so it is reported with whichever is chosen.
    choose(&splits, options, preferred, |rows| {
        let mut rows = [&rows[..], &unreadable].concat();
        rows.sort_unstable();
        Ok(dataset.select(&rows))
    })
}

fn is_named_after(path: &Path, wanted: &str) -> bool {
    let name = path.file_name().and_then(|name| named_in(name.to_str()?));
    name.is_some_and(|name| !matching(&[&name], wanted).is_empty())
}

/// Several benchmarks publish their test split without answers, which is not what to evaluate on.
fn withholds_labels(dataset: &Dataset) -> bool {
    dataset.get(0).is_ok_and(|record| {
        record.benchmark.is_some() && record.questions.iter().all(|question| question.answer.is_empty())
    })
}

fn matching<'a>(names: &[&'a str], wanted: &str) -> Vec<&'a str> {
    match names.iter().find(|name| name.eq_ignore_ascii_case(wanted)) {
        Some(name) => vec![name],
        None => starting_with(names, &wanted.to_lowercase().replace("validation", "val")),
    }
}

fn starting_with<'a>(names: &[&'a str], prefix: &str) -> Vec<&'a str> {
    names.iter().copied().filter(|name| name.starts_with(prefix)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_name_a_split() {
        for (name, split) in [
            ("captions_val2017", Some("val2017")),
            ("validation-00000-of-00002", Some("validation")),
            ("problems_dev1k", Some("dev1k")),
            ("testmini", Some("testmini")),
            ("ChartQA_TEST", Some("test")),
            ("values", None),
            ("latest_devices", None),
        ] {
            assert_eq!(named_in(name).as_deref(), split, "{name}");
        }
    }
}
