//! The real git behind a forge.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::http::{Answer, Call, read_headers};

/// A row of a diff: its old and new number.
pub(super) type Row = (Option<u64>, Option<u64>);

pub(super) struct Repository(pub(super) PathBuf);

/// A program that gets nothing of the real environment but `PATH`.
pub(super) fn isolated(program: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").expect("PATH is set"));
    command.env("HOME", home).env("GIT_CONFIG_NOSYSTEM", "1").current_dir(home);
    command
}

pub(super) fn output_of(command: &mut Command) -> String {
    let output = command.output().expect("the program starts");
    let [out, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{:?}: {out}{errors}", command.get_args());
    out.trim_end().to_owned()
}

impl Repository {
    fn command(&self) -> Command {
        let mut command = isolated("git".as_ref(), &self.0);
        command.env("GIT_CONFIG_GLOBAL", "/dev/null");
        command
    }

    pub(super) fn git(&self, arguments: &[&str]) -> String {
        output_of(self.command().args(arguments))
    }

    /// The hunks that a forge shows for a file.
    pub(super) fn hunks(&self, base: &str, head: &str, paths: [&str; 2]) -> Vec<Vec<Row>> {
        let diff = self.git(&["diff", "--find-renames", base, head, "--", paths[0], paths[1]]);
        let hunk = |text: &str| {
            let start = |at: usize| {
                let range = text.split(' ').nth(at).expect("a range");
                range[1..].split(',').next().and_then(|it| it.parse::<u64>().ok()).expect("a line")
            };
            let (mut old, mut new) = (start(0).., start(1)..);
            let rows = text.lines().skip(1).filter(|line| !line.starts_with('\\'));
            rows.map(|line| match line.chars().next() {
                Some('+') => (None, new.next()),
                Some('-') => (old.next(), None),
                _ => (old.next(), new.next()),
            })
            .collect()
        };
        diff.split("\n@@ ").skip(1).map(hunk).collect()
    }

    /// Serves a fetch. As for a fork, the proposed branch itself is not there.
    pub(super) fn serve(&self, call: &Call, path: &str) -> Answer {
        let mut backend = self.command();
        (backend.args(["-c", "transfer.hideRefs=refs/heads/change", "http-backend"]))
            .env("GIT_PROJECT_ROOT", self.0.join(".git"))
            .env("GIT_HTTP_EXPORT_ALL", "1")
            .env("PATH_INFO", format!("/{path}"))
            .env("QUERY_STRING", call.target.split_once('?').unwrap_or_default().1)
            .env("REQUEST_METHOD", &call.method)
            .env("CONTENT_TYPE", call.header("content-type"))
            .env("HTTP_CONTENT_ENCODING", call.header("content-encoding"))
            .env("GIT_PROTOCOL", call.header("git-protocol"));
        let mut child =
            backend.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("git starts");
        child.stdin.take().expect("it is piped").write_all(&call.body).expect("git reads");
        let output = child.wait_with_output().expect("git ends").stdout;
        let mut rest = output.as_slice();
        let headers = read_headers(&mut rest).expect("git writes headers");
        Answer { status: 200, headers, body: rest.to_vec() }
    }
}
