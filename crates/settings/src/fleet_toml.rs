//! `fleet.toml`, which is Fleet's own and so is strict.

use std::path::{Path, PathBuf};

use crate::{
    AgentDefaults, ReviewDefaults, SettingsError, WebSettings,
    document::{Document, Field},
    error::Notes,
    layer::{Layer, Owner, mode, rules},
    places::Reach,
};

type Result<T> = std::result::Result<T, SettingsError>;

const VERSION: u32 = 1;
const PERMISSION_KEYS: [&str; 4] = ["mode", "allow", "ask", "deny"];

/// Reads the `[review]` table, and checks the whole file. A missing file sets nothing.
pub fn load_review_defaults(fleet_toml: &Path) -> Result<ReviewDefaults> {
    let Some(file) = Reach::Anywhere.read(fleet_toml)? else {
        return Ok(ReviewDefaults::default());
    };
    let document = Document::toml(&file.name, &file.text)?;
    let (_, mut review) = read(&document.root(), Owner::Operator, &mut Notes::default())?;
    let folder = fleet_toml.parent().unwrap_or(Path::new(""));
    review.reviewers_dir = review.reviewers_dir.map(|written| folder.join(written));
    Ok(review)
}

/// Reads only the deny and ask rules. Other programs have files of this name, and those have none.
pub(crate) fn read_guards(root: &Field<'_>) -> Result<Layer> {
    root.refuse_misspelt(&["permissions"])?;
    let Some(permissions) = root.get("permissions")? else { return Ok(Layer::default()) };
    check_version(root)?;
    Layer::of_guards(&permissions, &PERMISSION_KEYS)
}

/// The keys that [`read_guards`] leaves out and [`read`] would act on.
pub(crate) fn beyond_guards<'a>(root: &Field<'a>) -> Result<Vec<&'a str>> {
    let mut keys: Vec<_> = root.written()?.collect();
    if let Some(permissions) = root.get("permissions")? {
        keys.extend(permissions.written()?);
    }
    keys.retain(|(key, it)| {
        ["agent", "web", "sandbox", "mode", "allow"].contains(key) && it.asks_for_something()
    });
    Ok(keys.into_iter().map(|(key, _)| key).collect())
}

pub(crate) fn read(
    root: &Field<'_>,
    owner: Owner,
    notes: &mut Notes,
) -> Result<(Layer, ReviewDefaults)> {
    check_version(root)?;
    root.only(&["version", "agent", "permissions", "web", "sandbox", "review"])?;
    let mut layer = Layer { owner, ..read_guards(root)? };
    let settings = &mut layer.settings;
    if let Some(permissions) = root.get("permissions")? {
        settings.allow = rules(&permissions, "allow")?;
        settings.mode = permissions.read("mode", |it| mode(it, owner, notes))?.flatten();
    }
    settings.agent = root.read("agent", agent)?.unwrap_or_default();
    settings.web = root.read("web", web)?.unwrap_or_default();
    root.read("sandbox", |table| crate::sandbox::read_toml(table, &mut layer, notes))?;
    let review = root.read("review", review)?.unwrap_or_default();
    let sandbox = layer.settings.sandbox.clone();
    Ok((layer, ReviewDefaults { sandbox, ..review }))
}

pub(crate) fn check_version(root: &Field<'_>) -> Result<()> {
    match root.get("version")? {
        None => Err(root.mistake(format!("the file must open with `version = {VERSION}`"))),
        Some(version) if version.count() == Ok(VERSION) => Ok(()),
        Some(version) => {
            Err(version.mistake(format!("this Fleet reads only the number {VERSION}")))
        }
    }
}

fn agent(table: &Field<'_>) -> Result<AgentDefaults> {
    table.only(&["model", "effort", "max_turns", "max_budget_usd", "subagent_timeout_secs"])?;
    Ok(AgentDefaults {
        model: table.read("model", Field::filled)?,
        effort: table.read("effort", Field::choice)?,
        max_turns: table.read("max_turns", Field::count)?,
        max_budget_usd: table.read("max_budget_usd", Field::dollars)?,
        subagent_timeout_secs: table.read("subagent_timeout_secs", Field::count)?,
        thinks: None,
    })
}

fn web(table: &Field<'_>) -> Result<WebSettings> {
    table.only(&["private_hosts", "search_allowance_usd"])?;
    let host = |field: &Field<'_>| {
        let host = field.filled()?;
        if host.contains(|c: char| c.is_whitespace() || ",@".contains(c)) || host.contains("//") {
            return Err(field.mistake("write one host, host:port or network, with no scheme"));
        }
        Ok(host)
    };
    Ok(WebSettings {
        private_hosts: table.list("private_hosts")?.iter().map(host).collect::<Result<_>>()?,
        search_allowance_usd: table.read("search_allowance_usd", Field::dollars)?,
    })
}

fn review(table: &Field<'_>) -> Result<ReviewDefaults> {
    table.only(&["model", "effort", "max_budget_usd", "parallel", "reviewers_dir"])?;
    let folder = |field: &Field<'_>| match PathBuf::from(field.filled()?) {
        path if path.starts_with("~") => Err(field.mistake("write the path without `~`")),
        path => Ok(path),
    };
    Ok(ReviewDefaults {
        model: table.read("model", Field::filled)?,
        effort: table.read("effort", Field::choice)?,
        max_budget_usd: table.read("max_budget_usd", Field::dollars)?,
        parallel: table.read("parallel", Field::count)?.map(|count| count as usize),
        reviewers_dir: table.read("reviewers_dir", folder)?,
        ..ReviewDefaults::default()
    })
}
