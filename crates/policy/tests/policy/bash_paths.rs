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
                "rm -f src/a",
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
                "rm -rf vendor",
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
        .expect(Run, "Bash", &["mv secrets a", "cp src/deep/a b"]);
}

const FILE_COMMANDS: &str =
    "Bash(rm *) Bash(mv *) Bash(cp *) Bash(cat *) Bash(grep *) Bash(tar *) Bash(base64 *)";

#[test]
fn a_denied_path_is_not_reached_through_a_folder_above_it() {
    for project in [Project::new().allow(FILE_COMMANDS), Project::new().mode(BypassPermissions)] {
        (project.deny("Edit(data/keep/**) Read(cfg/prod/key) Read(**/tls/*.pem)"))
            .expect(
                Ask,
                "Bash",
                &[
                    "rm -rf data",
                    "rm --recur data",
                    "rm -r d*",
                    "mv data b",
                    "mv cfg c2",
                    "mv -t a cfg/prod",
                    "cp -r cfg c2",
                    "cp -a cfg/. c2",
                    "cp -r a/data .",
                    "cp -rT a data",
                    "mv a/tls b",
                    "tar cf a cfg",
                    "grep -r a cfg",
                    "cd $A && cat key",
                ],
            )
            .expect(
                Run,
                "Bash",
                &["mv a b", "mv a data", "mv a .", "cp -r data b", "rm data/a", "grep -r a src"],
            );
    }
    (Project::new().allow(FILE_COMMANDS).deny("Edit(data/keep/**)")).expect(
        Run,
        "Bash",
        &["rm -rf data/other", "rm -rf src/*"],
    );
    (Project::new().allow("Bash(rm *) Bash(rm -rf build)").deny("Edit(*.lock)"))
        .expect(Ask, "Bash", &["rm -rf src"])
        .expect(Run, "Bash", &["rm -rf build", "rm a"]);
}

#[test]
fn a_denied_path_is_not_reached_through_an_expansion() {
    for project in [Project::new().allow(FILE_COMMANDS), Project::new().mode(BypassPermissions)] {
        (project.deny("Read(.env) Read(.env.*) Read(*.{pem,key}) Read(secrets/**) Read(~/.ssh)"))
            .expect(
                Ask,
                "Bash",
                &[
                    "cat .en?",
                    "cat .E[m-o]v",
                    "cat src/.*",
                    "cat {.env,a.txt}",
                    "cat .{a,{b,e}nv}",
                    r"cat $'\x2eenv'",
                    "cat $A",
                    "cat \"$A\"",
                    "cat src/a.k*",
                    "cat s*/a",
                    "cat src/*/../../secret?/a",
                    "cat ~/.ss?/id",
                    "cat \"$HOME\"/.ss?/id",
                    "cat {a,~/.ssh/id}",
                    "cat .en{u..w}",
                    "cp .en? a",
                    "rm .en?",
                    "base64 .en?",
                    "grep a .en?",
                    "shopt -s dotglob",
                ],
            )
            .expect(
                Run,
                "Bash",
                &[
                    "cat src/*.rs",
                    "cat src/{a,b}.rs",
                    "cat src/*.d/a?.rs",
                    "cat '.en?'",
                    "grep \"$A\" src/*.rs",
                    "cp src/*.rs a",
                    "rm src/*.o",
                    "base64 $A",
                ],
            );
    }
}

#[test]
fn a_protected_path_is_not_reached_through_an_expansion_or_the_root() {
    (Project::new().allow(FILE_COMMANDS))
        .expect(
            Ask,
            "Bash",
            &[
                "rm -rf .clau*",
                "rm -rf src/.g?t",
                "rm -rf {.git,a}/hooks",
                r"rm -rf $'\x2egit'",
                "rm -rf $A",
                "rm *",
                "rm -rf .",
                "rm -rf ..",
                "rm -rf ../proj*",
                "mv .[a-z]* a",
                "cp a/.bash* src",
            ],
        )
        .expect(
            Run,
            "Bash",
            &["rm -rf vendor", "rm -rf build/*", "rm *.o", "rm -r {a,b}", "cat .clau*/a", "mv a ."],
        );
}

#[test]
fn a_line_that_multiplies_its_paths_past_the_limit_needs_approval() {
    let long = vec!["d".repeat(200); 15].join("/");
    let lines = [
        format!("cd {long} && cat {}.env", "a ".repeat(10_000)),
        format!("cp {}.bashrc {}", "a ".repeat(10_000), long.repeat(50)),
    ];
    let lines = lines.each_ref().map(String::as_str);
    Project::new().mode(AcceptEdits).allow("Bash").expect(Ask, "Bash", &lines);
    Project::new().mode(BypassPermissions).expect(Run, "Bash", &lines);
    Project::new().mode(BypassPermissions).deny("Read(.env)").expect(Ask, "Bash", &lines);

    let files: String = (0..1_000).map(|number| format!("src/file-{number}.rs ")).collect();
    let moving = format!("mv {files}src/deep && cat a");
    Project::new().mode(AcceptEdits).expect(Run, "Bash", &[&moving]);
}
