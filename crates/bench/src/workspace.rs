//! The repository that the programs work on. It is the same on every run.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};
use tempfile::TempDir;

const MODULES_PER_PACKAGE: usize = 10;
const FUNCTIONS_PER_MODULE: usize = 20;

pub(crate) struct Workspace {
    /// Free of symlinks, so that it is the path that the programs see as their working folder.
    root: PathBuf,
    modules: usize,
    _folder: TempDir,
}

impl Workspace {
    /// So many files of 4 KB, committed on `main`.
    pub(crate) fn generate(modules: usize) -> Result<Self> {
        let folder = TempDir::with_prefix("fleet-bench-")?;
        let workspace = Self { root: folder.path().canonicalize()?, modules, _folder: folder };
        workspace.git("init --initial-branch=main")?;
        workspace.commit(0).map(|()| workspace)
    }

    /// The same, with a branch `change` that alters two lines of every file.
    pub(crate) fn changed(modules: usize) -> Result<Self> {
        let workspace = Self::generate(modules)?;
        workspace.git("switch --create change")?;
        workspace.commit(1).map(|()| workspace)
    }

    pub(crate) fn commit(&self, version: usize) -> Result<()> {
        for module in 0..self.modules {
            let path = self.root.join(path_of(module));
            fs::create_dir_all(path.with_file_name(""))?;
            let functions = (0..FUNCTIONS_PER_MODULE).map(|index| function(module, index, version));
            fs::write(path, String::from_iter(functions))?;
        }
        self.git("add --all")?;
        self.git("commit --message=Change")
    }

    pub(crate) fn git(&self, arguments: &str) -> Result<()> {
        let mut git = Command::new("git");
        git.current_dir(&self.root)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|it| ("PATH", it)));
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "gc.auto=0"]);
        ensure!(
            git.args(arguments.split(' ')).output()?.status.success(),
            "git {arguments} failed"
        );
        Ok(())
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }
}

pub(crate) fn path_of(module: usize) -> String {
    format!("src/package_{}/module_{module}.rs", module / MODULES_PER_PACKAGE)
}

/// What the names of a module's functions start with.
pub(crate) fn function_prefix(module: usize) -> String {
    format!("score_{module}_")
}

/// The name of a module's last function, which only a complete read or search reaches.
pub(crate) fn last_function(module: usize) -> String {
    format!("{}{}", function_prefix(module), FUNCTIONS_PER_MODULE - 1)
}

fn function(module: usize, index: usize, version: usize) -> String {
    let (prefix, factor) =
        (function_prefix(module), module + if index % 10 == 1 { version } else { 0 });
    format!(
        "/// Adds up the weights above {index}.\n\
         pub fn {prefix}{index}(weights: &[u64]) -> u64 {{\n    \
             let total: u64 = weights.iter().filter(|weight| **weight > {index}).sum();\n    \
             total.saturating_mul({factor})\n\
         }}\n\n"
    )
}
