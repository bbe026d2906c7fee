//! Reviewers: Markdown agent files from the binary, the base commit and the operator's folder, in rising precedence.

use std::{fs, path::Path};

use fleet_settings::{parse_front_matter, read_text_file};
use serde::Deserialize;

use crate::{
    ReviewError,
    rules::{BaseTree, in_base},
    tools::READING_TOOLS,
};

const BUILT_IN: [(&str, &str); 4] = [
    ("correctness.md", include_str!("../../../config/reviewers/correctness.md")),
    ("security.md", include_str!("../../../config/reviewers/security.md")),
    ("tests.md", include_str!("../../../config/reviewers/tests.md")),
    ("style.md", include_str!("../../../config/reviewers/style.md")),
];
const IN_REPOSITORY: &str = ".fleet/reviewers/";
const MAX_REVIEWERS: usize = 32;
const MAX_NAME_BYTES: usize = 64;
const DEFAULT_MAX_TURNS: u32 = 30;

/// The reviewers of a part share their model and tools, and so its cache. `model` and `tools` can only agree.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Settings {
    name: String,
    #[serde(rename = "description")]
    _description: Option<String>,
    min_lines: Option<usize>,
    max_turns: Option<u32>,
    model: Option<String>,
    tools: Option<Tools>,
    #[serde(rename = "color")]
    _color: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`tools` takes names with commas between them, or a list")]
enum Tools {
    Line(String),
    List(Vec<String>),
}

impl Tools {
    fn only_read(&self) -> bool {
        let is_reading = |name: &str| READING_TOOLS.contains(&name.trim());
        match self {
            Self::Line(line) => line.split(',').all(is_reading),
            Self::List(names) => names.iter().all(|name| is_reading(name)),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Reviewer {
    pub(crate) name: String,
    pub(crate) speciality: String,
    /// The weight of the smallest part that it reads unasked.
    pub(crate) min_lines: usize,
    pub(crate) max_turns: u32,
}

impl Reviewer {
    fn parse(file: &str, text: &str) -> Result<Self, ReviewError> {
        let (settings, speciality) = parse_front_matter::<Settings>(text)
            .map_err(|cause| ReviewError::in_file(file, cause))?;
        let Settings { name, min_lines, max_turns, model, tools, .. } = settings;
        if model.is_some_and(|model| model != "inherit") {
            return Err(ReviewError::in_file(
                file,
                "`model` can only be `inherit`; choose one for all reviewers with --model",
            ));
        }
        if tools.is_some_and(|tools| !tools.only_read()) {
            return Err(ReviewError::in_file(file, "`tools` can only name Read, Glob and Grep"));
        }
        if !(1..=MAX_NAME_BYTES).contains(&name.len())
            || !name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        {
            return Err(ReviewError::in_file(
                file,
                format!("`name` takes 1 to {MAX_NAME_BYTES} letters, digits, `-` and `_`"),
            ));
        }
        if speciality.is_empty() {
            return Err(ReviewError::in_file(
                file,
                "write what to look for below the second `---`",
            ));
        }
        let (min_lines, max_turns) =
            (min_lines.unwrap_or(0), max_turns.unwrap_or(DEFAULT_MAX_TURNS));
        Ok(Self { name, speciality: speciality.to_owned(), min_lines, max_turns })
    }
}

/// The reviewers with these names, or all if none is named, and a note on each file that was passed over.
///
/// The change cannot mend a file in the base commit, so naming reviewers gets round a broken one.
pub(crate) fn load(
    base: &BaseTree,
    folder: Option<&Path>,
    names: &[String],
) -> Result<(Vec<Reviewer>, Vec<String>), ReviewError> {
    let (mut found, mut broken) = (Vec::new(), Vec::new());
    for (file, text) in BUILT_IN {
        found.push((file.to_owned(), Reviewer::parse(file, text)?));
    }
    let in_repository =
        |path: &&str| path.strip_prefix(IN_REPOSITORY).is_some_and(is_reviewer_file);
    let paths: Vec<_> = base.paths().filter(in_repository).take(MAX_REVIEWERS + 1).collect();
    for (path, text) in base.read(&paths)? {
        let file = in_base(&path);
        match text.and_then(|text| Reviewer::parse(&file, &text)) {
            Ok(reviewer) => found.push((file, reviewer)),
            Err(error) => broken.push(error),
        }
    }
    for (file, text) in folder.map(read_folder).transpose()?.into_iter().flatten() {
        let reviewer = Reviewer::parse(&file, &text)?;
        found.push((file, reviewer));
    }
    let chosen = choose(latest_of_each_name(found)?, names);
    if !broken.is_empty() && (names.is_empty() || chosen.is_err()) {
        return Err(broken.swap_remove(0));
    }
    Ok((chosen?, broken.iter().map(|error| format!("Passed over {error}")).collect()))
}

fn latest_of_each_name(found: Vec<(String, Reviewer)>) -> Result<Vec<Reviewer>, ReviewError> {
    let mut reviewers: Vec<Reviewer> = Vec::new();
    for (file, reviewer) in found {
        match reviewers.iter().position(|known| known.name == reviewer.name) {
            Some(known) => reviewers[known] = reviewer,
            None if reviewers.len() < MAX_REVIEWERS => reviewers.push(reviewer),
            None => {
                return Err(ReviewError::in_file(
                    file,
                    format!("there may be at most {MAX_REVIEWERS} reviewers"),
                ));
            }
        }
    }
    Ok(reviewers)
}

/// Editors and archivers leave hidden files beside the real ones.
fn is_reviewer_file(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.ends_with(".md") && !name.starts_with('.') && !name.contains('/') && name != "readme.md"
}

fn read_folder(folder: &Path) -> Result<Vec<(String, String)>, ReviewError> {
    let listed = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    let mut paths = listed.map_err(|cause| ReviewError::in_file(folder.display(), cause))?;
    paths.retain(|path| {
        path.file_name().is_some_and(|name| is_reviewer_file(&name.to_string_lossy()))
    });
    if paths.is_empty() {
        return Err(ReviewError::in_file(
            folder.display(),
            "it holds no reviewer; add a file that ends in .md",
        ));
    }
    paths.sort();
    let read = |path: &Path| {
        read_text_file(path).map_err(|cause| ReviewError::in_file(path.display(), cause))
    };
    paths
        .iter()
        .take(MAX_REVIEWERS + 1)
        .map(|path| Ok((path.display().to_string(), read(path)?)))
        .collect()
}

/// The reviewers with these names, each of which then reads every part.
fn choose(reviewers: Vec<Reviewer>, names: &[String]) -> Result<Vec<Reviewer>, ReviewError> {
    if let Some(name) =
        names.iter().find(|name| reviewers.iter().all(|reviewer| reviewer.name != **name))
    {
        let known =
            reviewers.iter().map(|reviewer| reviewer.name.as_str()).collect::<Vec<_>>().join(", ");
        return Err(ReviewError::UnknownReviewer { name: name.clone(), known });
    }
    if names.is_empty() {
        return Ok(reviewers);
    }
    let named = reviewers.into_iter().filter(|reviewer| names.contains(&reviewer.name));
    Ok(named.map(|reviewer| Reviewer { min_lines: 0, ..reviewer }).collect())
}
