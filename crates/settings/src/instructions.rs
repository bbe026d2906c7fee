//! CLAUDE.md and its kin, with their imports, as one text for the model.

use std::{
    collections::{HashSet, VecDeque},
    path::{Path, PathBuf},
};

use crate::{
    SettingsError,
    document::{Document, Field},
    error::Notes,
    imports::imports,
    places::{Places, Reach, TextFile},
};

/// How many imports may follow one another.
pub const MAX_IMPORT_DEPTH: usize = 5;
/// The size of all instructions together.
pub const MAX_INSTRUCTION_BYTES: usize = 512 << 10;

const OPENING: &str = "These are standing instructions from the user and the project. Follow them. \
                       Where they disagree, the later file wins.";

/// The instructions so far.
pub(crate) struct Instructions<'a> {
    places: &'a Places,
    text: String,
    included: HashSet<PathBuf>,
}

impl<'a> Instructions<'a> {
    pub(crate) fn new(places: &'a Places) -> Self {
        Self { places, text: String::new(), included: HashSet::new() }
    }

    /// Adds a file, if it exists, and what it imports.
    pub(crate) fn add(&mut self, path: &Path, reach: Reach<'_>, notes: &mut Notes) {
        if let Ok(Some(file)) = reach.read(path).map_err(|cause| notes.skipped(cause)) {
            self.add_with_imports(file, "", reach, notes);
        }
    }

    /// Adds the files of a `rules` folder. One that is for some paths only says so.
    pub(crate) fn add_rules(&mut self, folder: &Path, reach: Reach<'_>, notes: &mut Notes) {
        for path in reach.markdown_under(folder, notes) {
            let Ok(Some(mut file)) = reach.read(&path).map_err(|cause| notes.skipped(cause)) else {
                continue;
            };
            // With front matter that cannot be read, the model gets the file as it is.
            let mut scope = String::new();
            if let Ok((paths, body)) = split_rule(&file) {
                file.text = body;
                if !paths.is_empty() {
                    scope = format!(" only-for-files={paths:?}");
                }
            }
            self.add_with_imports(file, &scope, reach, notes);
        }
    }

    pub(crate) fn into_text(self) -> String {
        if self.text.is_empty() { self.text } else { format!("{OPENING}{}", self.text) }
    }

    /// Goes breadth first, so that a file's depth is that of the shortest way to it.
    fn add_with_imports(
        &mut self,
        top: TextFile,
        scope: &str,
        reach: Reach<'_>,
        notes: &mut Notes,
    ) {
        let (mut waiting, mut named) = (VecDeque::new(), HashSet::new());
        if self.append(&top, scope, notes) {
            waiting.push_back((top, 0));
        }
        while let Some((file, depth)) = waiting.pop_front() {
            for written in imports(&file.text) {
                let path = self.places.join(file.real.parent().unwrap_or(&file.real), &written);
                if !named.insert(path.clone()) {
                    continue;
                }
                let mut skip = |problem: String| {
                    let key = format!("@{written}");
                    // A search for each of thousands would take time by the square of the file's size.
                    let searched = if notes.is_full() { "" } else { &file.text };
                    let line = searched.lines().position(|line| line.contains(&key));
                    let cause = SettingsError::new(&file.name, line.map(|at| at + 1), problem);
                    notes.skipped(SettingsError { key, ..cause });
                };
                match reach.import(&path) {
                    Err(cause) => skip(cause.problem),
                    Ok(Some(next)) if !self.included.contains(&next.real) => {
                        if depth == MAX_IMPORT_DEPTH {
                            skip(format!("imports go at most {MAX_IMPORT_DEPTH} deep"));
                        } else if self.append(&next, scope, notes) {
                            waiting.push_back((next, depth + 1));
                        }
                    }
                    Ok(_) => {}
                }
            }
        }
    }

    /// Whether the file went in.
    fn append(&mut self, file: &TextFile, scope: &str, notes: &mut Notes) -> bool {
        let body = file.text.trim();
        if !self.included.insert(file.real.clone()) || body.is_empty() {
            return false;
        }
        let body = body.replace("</instructions", "<\\/instructions");
        let wrapped =
            format!("\n\n<instructions path={:?}{scope}>\n{body}\n</instructions>", file.real);
        let problem = if body.contains('\0') {
            "it is not text".to_owned()
        } else if OPENING.len() + self.text.len() + wrapped.len() > MAX_INSTRUCTION_BYTES {
            format!("all instructions together may have {} KiB", MAX_INSTRUCTION_BYTES >> 10)
        } else {
            self.text += &wrapped;
            return true;
        };
        notes.skipped(SettingsError::new(&file.name, None, problem));
        false
    }
}

/// The paths that a rule is for, and its body.
fn split_rule(file: &TextFile) -> Result<(String, String), SettingsError> {
    let (document, body) = Document::markdown(&file.name, &file.text)?;
    let paths = document.root().get("paths")?.map(|paths| paths.one_or_many()).unwrap_or_default();
    let paths: Vec<_> = paths.iter().map(Field::text).collect::<Result<_, _>>()?;
    Ok((paths.join(", "), body.to_owned()))
}
