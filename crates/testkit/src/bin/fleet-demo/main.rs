//! Reviews a small sample repository: with the real model if there is a key, and otherwise with a scripted one.
//! With `--dashboard` it keeps a fleet at work on that repository instead.

mod dashboard;
mod script;
mod tasks;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context, ensure};
use fleet_testkit::{API_KEY, ScriptedModel};

const BEFORE: &[(&str, &str)] = &[
    ("orders.py", include_str!("before/orders.py")),
    ("test_orders.py", include_str!("before/test_orders.py")),
];
const AFTER: &[(&str, &str)] = &[
    ("orders.py", include_str!("after/orders.py")),
    ("test_orders.py", include_str!("after/test_orders.py")),
    ("uv.lock", "version = 1\n"),
];

fn main() -> anyhow::Result<ExitCode> {
    let fleet = PathBuf::from(
        env::args_os().nth(1).context("usage: fleet-demo PATH_TO_FLEET [--dashboard]")?,
    )
    .canonicalize()?;
    let folder = tempfile::tempdir()?;
    let repository = folder.path().join("shop");
    make_repository(&repository)?;
    if env::args().any(|argument| argument == "--dashboard") {
        return dashboard::show(&fleet, &repository).map(|()| ExitCode::SUCCESS);
    }

    let mut review = Command::new(fleet);
    review.args([
        "review",
        "--base=main",
        "--reviewers=correctness,security,tests,style",
        "--max-budget-usd=2",
    ]);
    let has_key = env::var("ANTHROPIC_API_KEY").is_ok_and(|key| !key.trim().is_empty());
    let scripted = (!has_key).then(|| ScriptedModel::start(script::reply));
    if let Some(model) = &scripted {
        eprintln!(
            "ANTHROPIC_API_KEY is not set, so this run uses a SCRIPTED model. The pipeline is the real one, but the\n\
             model's replies were written in advance and the cost is simulated. Set the key for a real review.\n"
        );
        review.env_clear().envs(
            env::vars_os()
                .filter(|(name, _)| name == "PATH" || name == "TERM" || name == "NO_COLOR"),
        );
        review.env("ANTHROPIC_API_KEY", API_KEY).env("ANTHROPIC_BASE_URL", model.url());
    } else {
        eprintln!("Reviewing a sample change with the real model, for at most $2.\n");
    }
    let status = review
        .env("FLEET_STATE_DIR", folder.path().join("state"))
        .current_dir(repository)
        .status()?;
    eprintln!("\nTo watch a whole fleet at work in a browser: make demo DASHBOARD=1");
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn make_repository(folder: &Path) -> anyhow::Result<()> {
    fs::create_dir(folder)?;
    git(folder, &["init"])?;
    commit(folder, "main", BEFORE)?;
    commit(folder, "change", AFTER)
}

fn commit(folder: &Path, branch: &str, files: &[(&str, &str)]) -> anyhow::Result<()> {
    git(folder, &["checkout", "-B", branch])?;
    for (name, content) in files {
        fs::write(folder.join(name), content)?;
    }
    git(folder, &["add", "--all"])?;
    git(folder, &["commit", "--message", branch])
}

fn git(folder: &Path, arguments: &[&str]) -> anyhow::Result<()> {
    let mut git = Command::new("git");
    git.env_clear()
        .envs(env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_CONFIG_NOSYSTEM", "1");
    git.args(["-c", "user.name=Demo", "-c", "user.email=demo@example.com"]).args(arguments);
    let ran = git.current_dir(folder).output().context("cannot run git")?;
    ensure!(
        ran.status.success(),
        "git {arguments:?} failed: {}",
        String::from_utf8_lossy(&ran.stderr)
    );
    Ok(())
}
