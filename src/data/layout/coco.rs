//! COCO: `annotations/{captions,instances}_SPLIT.json` beside a folder of images for each split.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::data::paths::{extension, folder_of, resolve, stem};
use crate::data::table::read_json;
use crate::data::{DataOptions, Dataset, ImageSource, Object, Origin, Record};

#[derive(Deserialize)]
struct Annotations {
    images: Vec<Image>,
    #[serde(default)]
    annotations: Vec<Annotation>,
    #[serde(default)]
    categories: Vec<Category>,
}

#[derive(Deserialize)]
struct Image {
    id: u64,
    file_name: String,
    width: u32,
    height: u32,
}

#[derive(Deserialize)]
struct Annotation {
    image_id: u64,
    caption: Option<String>,
    category_id: Option<u64>,
    bbox: Option<[f64; 4]>,
    #[serde(default)]
    iscrowd: u8,
}

#[derive(Deserialize)]
struct Category {
    id: u64,
    name: String,
}

/// The split that one of COCO's annotation files is for.
pub fn split_of(file: &Path) -> Option<String> {
    let name = stem(file);
    let split = name.strip_prefix("instances_").or(name.strip_prefix("captions_"))?;
    let is_coco = extension(file) == "json" && crate::data::splits::named_in(split).is_some();
    is_coco.then(|| split.to_owned())
}

/// The annotation files of each split, given COCO's folder, its `annotations` or a folder of images.
pub fn find(folder: &Path) -> BTreeMap<String, Vec<PathBuf>> {
    let own_name = folder.file_name().and_then(|name| name.to_str());
    let mut splits = BTreeMap::<_, Vec<_>>::new();
    let mut add = |file: PathBuf| {
        if let Some(split) = split_of(&file).filter(|_| file.is_file()) {
            splits.entry(split).or_default().push(file);
        }
    };
    let annotations =
        if own_name == Some("annotations") { folder.to_owned() } else { folder.join("annotations") };
    annotations.read_dir().into_iter().flatten().flatten().for_each(|entry| add(entry.path()));
    for kind in ["captions", "instances"] {
        add(folder_of(folder).join(format!("annotations/{kind}_{}.json", own_name.unwrap_or_default())));
    }
    splits.values_mut().for_each(|files| files.sort());
    splits
}

/// One record per image, with its boxes and its captions, one a line.
pub fn open(files: &[PathBuf], options: &DataOptions) -> Result<Dataset> {
    let mut records = Vec::new();
    let mut positions = HashMap::new();
    for file in files {
        let Annotations { images, annotations, categories } = read_json(file)?;
        let bases = image_bases(file, options);
        for (image, row) in images.into_iter().zip(1..) {
            if *positions.entry(image.id).or_insert(records.len()) == records.len() {
                records.push(Record {
                    id: image.id.to_string(),
                    images: vec![ImageSource::File(resolve(&image.file_name, &bases)?)],
                    extra: [("width".into(), image.width.into()), ("height".into(), image.height.into())]
                        .into_iter()
                        .collect(),
                    origin: Origin { file: file.clone(), row },
                    ..Record::default()
                });
            }
        }
        let labels: HashMap<_, _> =
            categories.into_iter().map(|category| (category.id, category.name)).collect();
        for (annotation, number) in annotations.into_iter().zip(1..) {
            let unknown =
                |what| format!("{}: annotation {number} names {what} that is not listed", file.display());
            let record =
                &mut records[*positions.get(&annotation.image_id).with_context(|| unknown("an image"))?];
            if let Some(caption) = annotation.caption {
                let earlier = record.caption.take().map(|earlier| earlier + "\n").unwrap_or_default();
                record.caption = Some(earlier + caption.trim());
            }
            if let (Some(category), Some(bbox)) = (annotation.category_id, annotation.bbox) {
                let label = labels.get(&category).with_context(|| unknown("a category"))?.clone();
                record.objects.push(Object { label, bbox, crowd: annotation.iscrowd != 0 });
            }
        }
    }
    Ok(Dataset::from_records(records))
}

fn image_bases(file: &Path, options: &DataOptions) -> Vec<PathBuf> {
    let split = split_of(file).unwrap_or_default();
    let beside = folder_of(file);
    let above =
        if beside.ends_with("annotations") { folder_of(beside).to_owned() } else { beside.join("..") };
    let roots = options.image_dir.clone().map_or(vec![above, beside.to_owned()], |folder| vec![folder]);
    let below =
        |root: PathBuf| [root.join(&split), root.join("images").join(&split), root.join("images"), root];
    roots.into_iter().flat_map(below).collect()
}
