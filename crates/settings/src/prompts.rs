//! Skills and commands. Neither grants or guards anything, so a broken one is only a note.

use std::{collections::BTreeMap, path::Path};

use crate::{
    CommandFile, SettingsError, SkillFile,
    document::{Document, Field},
    error::Notes,
    places::Reach,
};

type Result<T> = std::result::Result<T, SettingsError>;

const MAX_NAME_CHARS: usize = 128;
/// A skill's description is in every request.
const MAX_DESCRIPTION_CHARS: usize = 1_536;

/// Adds the skills of a folder, which replace those of earlier folders.
pub(crate) fn load_skills(
    folder: &Path,
    reach: Reach<'_>,
    skills: &mut BTreeMap<String, SkillFile>,
    notes: &mut Notes,
) {
    for path in reach.list(folder).map_err(|cause| notes.skipped(cause)).unwrap_or_default() {
        match skill(&path, reach) {
            Ok(skill) => skills.extend(skill.map(|skill| (skill.name.clone(), skill))),
            Err(cause) => notes.skipped(cause),
        }
    }
}

/// Adds the commands under a folder, which replace those of earlier folders.
pub(crate) fn load_commands(
    folder: &Path,
    reach: Reach<'_>,
    commands: &mut BTreeMap<String, CommandFile>,
    notes: &mut Notes,
) {
    for path in reach.markdown_under(folder, notes) {
        let inside = path.strip_prefix(folder).unwrap_or(&path).with_extension("");
        match command(&inside.to_string_lossy().replace('/', ":"), &path, reach) {
            Ok(command) => commands.extend(command.map(|command| (command.name.clone(), command))),
            Err(cause) => notes.skipped(cause),
        }
    }
}

fn skill(folder: &Path, reach: Reach<'_>) -> Result<Option<SkillFile>> {
    let Some(file) = reach.read(&folder.join("SKILL.md"))? else {
        if folder.join("skill.md").exists() || folder.extension().is_some_and(|end| end == "md") {
            let is_readme = stem(folder).eq_ignore_ascii_case("readme");
            let cause = SettingsError::in_file(folder, "a skill is a folder that holds SKILL.md");
            return if is_readme { Ok(None) } else { Err(cause) };
        }
        return Ok(None);
    };
    let (document, body) = Document::markdown(&file.name, &file.text)?;
    let keys = document.root();
    keys.refuse_misspelt(&["disable-model-invocation"])?;
    // A title such as `PDF Tools` cannot follow a slash.
    let name = keys.read("name", Field::filled)?.filter(|name| !name.contains(' '));
    let name = name.unwrap_or_else(|| folder.file_name().unwrap_or_default().display().to_string());
    Ok(Some(SkillFile {
        description: describe(&name, &keys, body)?,
        name,
        body: body.to_owned(),
        folder: file.real.parent().unwrap_or(folder).to_owned(),
        model_may_invoke: keys.read("disable-model-invocation", Field::flag)? != Some(true),
    }))
}

fn command(name: &str, path: &Path, reach: Reach<'_>) -> Result<Option<CommandFile>> {
    let Some(file) = reach.read(path)? else { return Ok(None) };
    let (document, body) = Document::markdown(&file.name, &file.text)?;
    let keys = document.root();
    Ok(Some(CommandFile {
        name: name.to_owned(),
        description: describe(name, &keys, body)?,
        argument_hint: keys.read("argument-hint", Field::scalar)?.unwrap_or_default(),
        body: body.to_owned(),
    }))
}

/// Checks what skills and commands share. Without a description, the body's first line is one.
fn describe(name: &str, keys: &Field<'_>, body: &str) -> Result<String> {
    check_name(name, keys)?;
    for key in ["hooks", "disallowed-tools"] {
        if let Some(guard) = keys.in_use(key)? {
            return Err(guard.mistake("Fleet cannot apply this guard to one skill or command"));
        }
    }
    let Some(first_line) = body.lines().next() else {
        return Err(keys.mistake("it holds no instructions"));
    };
    let description = keys.in_use("description")?.map(|field| field.text()).transpose()?;
    let description = description.unwrap_or(first_line.trim_start_matches('#')).trim();
    let when = keys.read("when_to_use", Field::text)?.unwrap_or_default();
    Ok(format!("{description} {when}").trim().chars().take(MAX_DESCRIPTION_CHARS).collect())
}

pub(crate) fn check_name(name: &str, keys: &Field<'_>) -> Result<()> {
    if (1..=MAX_NAME_CHARS).contains(&name.chars().count())
        && !name.contains(|c: char| c.is_control() || "()<>\"".contains(c))
    {
        return Ok(());
    }
    let problem = format!("a name has 1 to {MAX_NAME_CHARS} characters, and no brackets or quotes");
    Err(keys.get("name")?.as_ref().unwrap_or(keys).mistake(problem))
}

pub(crate) fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
