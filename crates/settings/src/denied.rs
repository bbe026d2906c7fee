//! The files that deny rules name, which a project must not pull into a prompt.

use std::{cell::OnceCell, path::Path};

use fleet_policy::{Policy, RuleError};
use fleet_protocol::Permissions;

use crate::places::Places;

/// Deny rules, compiled when the first import or link needs them.
pub(crate) struct Denied<'a> {
    rules: &'a [String],
    places: &'a Places,
    policies: OnceCell<[Result<Policy, RuleError>; 2]>,
}

impl<'a> Denied<'a> {
    pub(crate) fn new(rules: &'a [String], places: &'a Places) -> Self {
        Self { rules, places, policies: OnceCell::new() }
    }

    /// Whether a rule names a file or the link to it. Rules that cannot be compiled name everything.
    pub(crate) fn names(&self, written: &Path, real: &Path) -> bool {
        // Imports may go above the workspace, so the rules also hold from the project's root.
        let roots = [&self.places.workspace, &self.places.project];
        let policies = self.policies.get_or_init(|| roots.map(|root| self.compile(root)));
        let folder = written.parent().and_then(|folder| folder.canonicalize().ok());
        let link = folder.zip(written.file_name()).map(|(folder, name)| folder.join(name));
        let hides = |policy: &Policy| policy.hides(real) || link.iter().any(|it| policy.hides(it));
        policies.iter().any(|policy| policy.as_ref().map_or(true, hides))
    }

    fn compile(&self, root: &Path) -> Result<Policy, RuleError> {
        let places = fleet_policy::Places { root: root.to_owned(), home: self.places.home.clone() };
        Policy::compile(&Permissions { deny: self.rules.to_vec(), ..Default::default() }, places)
    }
}
