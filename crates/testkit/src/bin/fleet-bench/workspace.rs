//! The source tree that the programs read. It is the same on every run.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

const PACKAGES: usize = 5;
const MODULES: usize = 50;
const FUNCTIONS_PER_MODULE: usize = 20;

pub(crate) struct Workspace {
    /// Free of symlinks, so that it is the path that the programs see as their working folder.
    root: PathBuf,
    _folder: TempDir,
}

impl Workspace {
    pub(crate) fn generate() -> io::Result<Workspace> {
        let folder = TempDir::with_prefix("fleet-bench-")?;
        let workspace = Workspace { root: folder.path().canonicalize()?, _folder: folder };
        for module in 0..MODULES {
            fs::create_dir_all(workspace.package_of(module))?;
            let source: String =
                (0..FUNCTIONS_PER_MODULE).map(|index| function(module, index)).collect();
            fs::write(workspace.path_of(module), source)?;
        }
        Ok(workspace)
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn path_of(&self, module: usize) -> PathBuf {
        self.package_of(module).join(format!("module_{module}.rs"))
    }

    fn package_of(&self, module: usize) -> PathBuf {
        self.root.join(format!("src/package_{}", module % PACKAGES))
    }
}

/// What the names of a module's functions start with.
pub(crate) fn function_prefix(module: usize) -> String {
    format!("score_{module}_")
}

/// The name of a module's last function, which only a complete read or search reaches.
pub(crate) fn last_function(module: usize) -> String {
    format!("{}{}", function_prefix(module), FUNCTIONS_PER_MODULE - 1)
}

fn function(module: usize, index: usize) -> String {
    let prefix = function_prefix(module);
    format!(
        "/// Adds up the weights above {index}.\n\
         pub fn {prefix}{index}(weights: &[u64]) -> u64 {{\n    \
             let total: u64 = weights.iter().filter(|weight| **weight > {index}).sum();\n    \
             total.saturating_mul({module})\n\
         }}\n\n"
    )
}
