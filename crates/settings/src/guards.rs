//! A project's files that give only their deny and ask rules: those that nobody has trusted, and those above the workspace.

use std::path::Path;

use fleet_policy::rule_from_above;

use crate::{
    SettingsError,
    document::Document,
    error::Notes,
    fleet_toml,
    layer::Layer,
    places::{Reach, TextFile},
    settings_json,
    sources::Sources,
};

/// The rules of a `fleet.toml` or a `settings.json`, and a list of the keys that were left out, if any were.
pub(crate) fn read(file: &TextFile) -> Result<(Layer, Option<String>), SettingsError> {
    let is_toml = file.name.ends_with(".toml");
    let parse = if is_toml { Document::toml } else { Document::json };
    let document = parse(&file.name, &file.text)?;
    let root = &document.root();
    let (layer, left_out) = if is_toml {
        (fleet_toml::read_guards(root)?, fleet_toml::beyond_guards(root)?)
    } else {
        (settings_json::read_guards(root)?, settings_json::beyond_guards(root)?)
    };
    Ok((layer, (!left_out.is_empty()).then(|| left_out.join(", "))))
}

/// The rules of each folder from the repository's root down to the workspace's parent, with their paths as the
/// workspace sees them. Notes what else the files hold.
pub(crate) fn above(
    sources: &Sources<'_>,
    reach: Reach<'_>,
    operators_toml: Option<&Path>,
    notes: &mut Notes,
) -> Result<Vec<Layer>, SettingsError> {
    let places = sources.places;
    let files = [
        (".claude/settings.json", sources.project),
        ("fleet.toml", sources.project),
        (".claude/settings.local.json", sources.local),
    ];
    let folders = places.workspace.ancestors().skip(1);
    let folders: Vec<_> = folders.take_while(|it| it.starts_with(&places.project)).collect();
    let mut layers = Vec::new();
    for folder in folders.into_iter().rev() {
        let way = places.workspace.strip_prefix(folder).unwrap_or(Path::new(""));
        for (name, _) in files.into_iter().filter(|(_, named)| *named || sources.by_default) {
            let Some(file) = reach.read(&folder.join(name))? else { continue };
            let (mut layer, left_out) = read(&file)?;
            for rules in [&mut layer.settings.ask, &mut layer.settings.deny] {
                *rules = rules.iter().flat_map(|rule| rule_from_above(rule, way)).collect();
            }
            layers.push(layer);
            if let Some(left_out) = left_out.filter(|_| operators_toml != Some(&file.real)) {
                let problem = format!(
                    "it is above the working folder, so only its deny and ask rules were loaded. Skipped: {left_out}"
                );
                notes.add(SettingsError::in_file(&folder.join(name), problem));
            }
        }
    }
    Ok(layers)
}
