//! The paths in command lines: read-only programs, redirections and `acceptEdits`. Nothing here is ever run.

use fleet_protocol::PermissionMode::{AcceptEdits, BypassPermissions};

use crate::project::{Outcome::*, Project};

#[test]
fn read_only_programs_run_inside_the_workspace() {
    Project::new().expect(
        Run,
        "Bash",
        &[
            "ls -la",
            "echo hi $HOME",
            "cat src/a /TOP/project/b",
            "grep -rn /api/ src",
            "grep -e a -A3 b",
            "rg -n 'a.*b' -g '*.rs'",
            r"find . -name '*.rs' \( -type f -o -empty \)",
            "git status",
            "git log --oneline -5",
            "git diff HEAD~1 -- src",
            "git --no-pager show HEAD:src/a",
            "git branch -a",
            "head -n 5 a | sort -u | uniq -c",
            "sed -n '1,5p' a",
            "wc -l < a",
            "cd src && cat ../a && cd ..",
            "cd src; ls",
            "[ -f a ] && cat a",
            "cut -d / -f 2 a",
            "cat '*'",
        ],
    );
}

#[test]
fn a_path_that_is_outside_or_unknown_needs_approval() {
    Project::new().expect(
        Ask,
        "Bash",
        &[
            "cat ../x",
            "cat ~/a",
            "cat ~me/a",
            "cat out/a",
            "cat out/../a",
            "cat $A",
            "cat *",
            "cat {a,../b}",
            "ls /",
            "cat < ../a",
            "cat -- ../a",
            "grep -e a ../b",
            "grep ../b -e a",
            "head a -n ../b",
            "rg --files ..",
            "find .. -name a",
            "echo /*",
            "cat .git/config",
            "cd .git",
            "cd ..",
            "cd",
            "cd -",
            "cd out/..",
            "cd src && cat out/a",
            "cd src; cat ../a",
            "cd src || cat ../a",
            "true || cd src && cat ../a",
            "! cd src && cat ../a",
            "for i in 1 2; do cd src; done",
            "git diff ../a ../b",
            "echo $TOKEN",
            "cat <<< $TOKEN",
            "cat /proc/self/cwd/a",
        ],
    );
    let mut project = Project::new();
    project.shell_cwd = project.top.join("other");
    project.expect(Ask, "Bash", &["ls", "cat a", "rg a", "find"]).expect(
        Run,
        "Bash",
        &["cat in/a"],
    );
}

#[test]
fn an_option_that_writes_runs_or_follows_links_needs_approval() {
    Project::new().expect(
        Ask,
        "Bash",
        &[
            "find . -delete",
            "find . -exec ls {} +",
            "find -L .",
            "find . -fprint a",
            "sort -o a b",
            "sort -uoa b",
            "sort --out=a b",
            "uniq a b",
            "grep -R a .",
            "grep -f ../a b",
            "rg --pre make a",
            "rg -L a",
            "ls -RL",
            "wc --files0-from=a",
            "sed -i s/a/b/ c",
            "sed -n 'w ap' b",
            "git -c a=b status",
            "git -C src status",
            "git diff --output=a",
            "git log --grep -- --output=a",
            "git diff --ext-diff",
            "git branch new",
            "git branch -D a",
            "git push",
            "cd src && git status",
            "PATH=. ls",
            "./ls",
            "export A=1",
            "A=1",
            "time -o a ls",
        ],
    );
}

#[test]
fn a_read_deny_rule_holds_in_the_shell() {
    let named = [
        "cat .env",
        "cat env-link",
        "cat < .env",
        "grep a src/../.env",
        "cd src && cat ../secrets/a",
        "/bin/cat vault",
        "ls secrets",
        "cat secrets/*",
        "base64 .env",
        "cp .env a",
        "echo a > .env",
        "git show HEAD:.env",
        "sh -c 'cat .env'",
        "make --file=.env",
        "cat ~/.ssh/id",
        "cat \"$HOME/.ssh/id\"",
    ];
    let guarded = || Project::new().deny("Read(.env) Read(secrets/**) Read(~/.ssh)");
    guarded().mode(BypassPermissions).expect(Deny, "Bash", &named).expect(
        Run,
        "Bash",
        &["make secrets"],
    );
    (guarded().expect(Deny, "Bash", &named))
        .expect(
            Ask,
            "Bash",
            &["cat .e*", "grep -r a .", "grep -r a", "rg a src", "git diff", "git log -p"],
        )
        .expect(Run, "Bash", &["cat a", "grep .env a", "echo .env", "ls", "git status", "git log"]);
    (Project::new().deny("Read(secrets/**)")).expect(Run, "Bash", &["grep -r a src"]).expect(
        Ask,
        "Bash",
        &["grep -r a -m 1"],
    );
}

#[test]
fn a_redirection_is_judged_by_the_edit_rules() {
    (Project::new().allow("Bash(make *) Edit(src/**)").deny("Edit(src/deep/**)"))
        .expect(Run, "Bash", &["make > src/a", "echo a >> src/a", "cd src && make &> a"])
        .expect(
            Ask,
            "Bash",
            &[
                "make > a",
                "make >& a",
                "make >| a",
                "> a",
                "make > src/out/a",
                "make > src/$A",
                "cd src > a",
                "{ cd src; } > a",
            ],
        )
        .expect(
            Deny,
            "Bash",
            &["make 2> src/deep/a", "cd src; ls > deep/a", "ls | tee src/deep/a", "rm -r src/deep"],
        );
    (Project::new().allow("Bash"))
        .expect(Run, "Bash", &["make > a", "make > ../a", "make > $A"])
        .expect(
            Ask,
            "Bash",
            &["make > .git/config", "rm -rf .git", "cp a .claude/b", "cd .git && ls > a"],
        );
    Project::new().allow("Bash(rm -f .git/index.lock)").expect(
        Run,
        "Bash",
        &["rm -f .git/index.lock"],
    );
    Project::new().mode(BypassPermissions).deny("Edit(a)").expect(
        Ask,
        "Bash",
        &["ls > $A", "cd $A; ls > b"],
    );
    Project::new().mode(AcceptEdits).deny("Edit").expect(Deny, "Bash", &["ls > a"]);
}

#[test]
fn accept_edits_runs_file_commands_on_unprotected_paths_in_the_workspace() {
    (Project::new().mode(AcceptEdits))
        .expect(
            Run,
            "Bash",
            &[
                "mkdir -p a/b && touch a/b/c",
                "rm -rf src/deep",
                "rmdir a",
                "mv a src",
                "mv src/a .",
                "cp a b",
                "echo a > b",
                "mkdir a && mv b c a/",
                "cat > a <<EOF\nb\nEOF",
            ],
        )
        .expect(
            Ask,
            "Bash",
            &[
                "rm ../a",
                "rm -rf .",
                "rm -rf src/..",
                "rm -rf *",
                "rm ../other/in",
                "rm -r .git",
                "touch .bashrc",
                "cp ../a b",
                "cp a out",
                "cp src/fleet.toml .",
                "cp .git/config a",
                "cp -r a b",
                "cp -s a b",
                "cp -t .. a",
                "mv a ..",
                "mv .claude a",
                "ln -s a b",
                "mv src a && cat a/out/b",
                "for i in 1 2; do cat a/out/b; mv src a; done",
                "echo a > ../b",
                "./rm a",
                "sudo rm a",
            ],
        );
    (Project::new().mode(AcceptEdits).deny("Edit(src/deep/**)"))
        .expect(Ask, "Bash", &["rm -r src", "mv src a"])
        .expect(Run, "Bash", &["rm -r secrets", "cp src/deep/a b"]);
}
