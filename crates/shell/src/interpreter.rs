//! Which shell runs commands, and the script round each of the model's.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use fleet_process::Environment;
use tokio::process::Command;

/// Ends a command on the shell's input. One that Fleet's death cut short lacks it, and does not run.
const END_MARK: &str = "__fleet_end";

/// Bash if the environment's `PATH` has it, or else `/bin/sh`.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Interpreter {
    Bash(PathBuf),
    Posix,
}

impl Interpreter {
    /// Relative entries of `PATH` are passed over, or a repository could supply the shell.
    pub(crate) fn find(environment: &Environment) -> Self {
        std::env::split_paths(environment.get("PATH").unwrap_or(OsStr::new("/usr/bin:/bin")))
            .map(|folder| folder.join("bash"))
            .find(|path| path.is_absolute() && path.is_file())
            .map_or(Self::Posix, Self::Bash)
    }

    /// A shell that runs `script` and no start-up file, with a pipe on each standard stream.
    pub(crate) fn command(
        &self,
        script: &str,
        folder: &Path,
        environment: &Environment,
    ) -> Command {
        let (program, flags, name) = match self {
            Self::Bash(path) => (path.as_path(), &["--norc", "-c"][..], "bash"),
            Self::Posix => (Path::new("/bin/sh"), &["-c"][..], "sh"),
        };
        let mut command = environment.command(program);
        command.args(flags).args(["--", script, name]).current_dir(folder).env_remove("BASH_ENV");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// A script that runs the command on its input, which has no limit of length and does not show in `ps`.
    ///
    /// Both of the command's streams go to standard output. Standard error gets the report that
    /// [`Report`](crate::state::Report) reads: after the command, or from a trap if the command exits. The
    /// script is one line, so that the shell's messages give the command's own line numbers.
    pub(crate) fn wrapper(&self) -> String {
        // Commands use descriptors 3 to 9. `sh` has no others, but moves one to safety while it is closed.
        // Without `-N`, Bash would read a byte at a time.
        let (read, report, hide_report) = match self {
            Self::Bash(_) => (
                "exec 212<&0 </dev/null; \
                 IFS= read -r -N 999999999 -u 212 __fleet_command; exec 212<&-; SECONDS=0",
                213,
                "",
            ),
            Self::Posix => ("__fleet_command=$(command -p cat); exec </dev/null", 9, "9>&-"),
        };
        format!(
            "{read}; case $__fleet_command in *{END_MARK}) ;; *) exit 125;; esac; \
             exec {report}>&2 2>&1; __fleet_code=; \
             __fleet_report() {{ set +eux; command printf '\\0%s\\0' \"$PWD\"; \
               command pwd -P; command printf '\\0'; \
               command export -p && command printf '\\0'; }}; \
             trap '{{ [ -n \"$__fleet_code\" ] || __fleet_report >&{report}; }} 2>/dev/null' EXIT; \
             eval \" ${{__fleet_command%{END_MARK}}}\" {hide_report}; \
             {{ __fleet_code=$?; __fleet_report >&{report}; }} 2>/dev/null; exit \"$__fleet_code\""
        )
    }
}

/// What the [wrapper](Interpreter::wrapper) reads to run `command`.
pub(crate) fn wrapper_input(command: &str) -> String {
    format!("{command}{END_MARK}")
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;

    #[tokio::test]
    async fn a_command_that_was_cut_short_does_not_run() {
        let environment = Environment::default();
        for shell in [Interpreter::find(&environment), Interpreter::Posix] {
            let mut command = shell.command(&shell.wrapper(), Path::new("/"), &environment);
            let mut child = command.spawn().expect("it starts");
            let input = wrapper_input("echo half and half");
            let pipe = child.stdin.as_mut().expect("a pipe");
            pipe.write_all(&input.as_bytes()[..9]).await.expect("it is written");
            let output = child.wait_with_output().await.expect("it ends");
            assert_eq!((output.status.code(), output.stdout), (Some(125), Vec::new()));
        }
    }
}
