//! The deny and ask rules of the folders from the repository's root down to the workspace.

use std::path::Path;

use fleet_policy::rule_from_above;

use crate::{
    SettingsError, document::Document, error::Notes, fleet_toml, layer::Layer, places::Reach,
    settings_json, sources::Sources,
};

/// Reads those rules with their paths as the workspace sees them, and notes what else the files hold.
pub(crate) fn guards(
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
            let is_toml = name == "fleet.toml";
            let parse = if is_toml { Document::toml } else { Document::json };
            let document = parse(&file.name, &file.text)?;
            let root = &document.root();
            let (mut layer, left_out) = if is_toml {
                (fleet_toml::read_guards(root)?, fleet_toml::beyond_guards(root)?)
            } else {
                (settings_json::read_guards(root)?, settings_json::beyond_guards(root)?)
            };
            for rules in [&mut layer.settings.ask, &mut layer.settings.deny] {
                *rules = rules.iter().flat_map(|rule| rule_from_above(rule, way)).collect();
            }
            layers.push(layer);
            if !left_out.is_empty() && operators_toml != Some(&file.real) {
                let problem = format!(
                    "it is above the working folder, so only its deny and ask rules were loaded. Skipped: {}",
                    left_out.join(", ")
                );
                notes.add(SettingsError::in_file(&folder.join(name), problem));
            }
        }
    }
    Ok(layers)
}
