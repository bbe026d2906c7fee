//! Bash rules against command lines. Nothing here is ever run.

use fleet_policy::is_read_only_command;
use fleet_protocol::PermissionMode::{AcceptEdits, BypassPermissions};

use crate::project::{Outcome::*, Project};

const PLAIN_NPM: &[&str] = &[
    "npm",
    "npm test",
    r#"npm test "a && b""#,
    "npm test $HOME",
    "npm test && npm run b",
    "npm test | head -5",
    "echo start; npm test",
    "cd . && npm test",
    "for i in 1 2; do npm test $i; echo $i; done",
    "NODE_ENV=x npm test",
    "timeout 5 npm test",
    "nice -n 5 time npm test",
    "npm test > /dev/null 2>&1",
    "npm test 2>&1 | tail -n 5",
    "'npm' test",
    r#"n"p"m test"#,
    r"\npm test",
    "npm \\\n  test",
    "np\\\nm test",
    "npm test # note",
    "! npm test",
    "if npm test; then echo é; else echo no; fi",
    "{ npm test; }",
    "npm test <<'EOF'\n$(make)\nEOF",
    "\nnpm test\n\n",
    "case a in a) npm test;; *) echo no;; esac",
    "while npm test; do sleep 1; done",
    "npm test ${A:-b} || true",
];

const NPM_AND_MORE: &[&str] = &[
    "npm test && make",
    "npm test; make",
    "npm test | make",
    "npm test\nmake",
    "FOO=1 npm test",
    "FOO\\\n==1 npm test",
    "env npm test",
    "../bin/npm test",
    "/usr/bin/NPM test",
    "npm test $(echo a)",
    "npm test `echo a`",
    "echo $(npm test)",
    "echo \"a `npm test`\"",
    "echo `echo \\`npm test\\``",
    "cat <(npm test)",
    "A=$(npm test)",
    "(npm test)",
    "npm test &",
    "npm test > file",
    r#"bash -c "npm test""#,
    "sh -ec 'ls; npm test'",
    "bash -o pipefail -c 'npm test'",
    "eval npm test",
    "sudo -u me npm test",
    "env -i 'A=1' npm test",
    "command npm test",
    "exec npm test",
    "echo a | xargs -n 1 npm test",
    r"find . -exec npm test {} \;",
    "find . -exec ls {} + -execdir npm test {} +",
    "./timeout 5 npm test",
    "cat <<EOF\n$(npm test)\nEOF",
    "cat <<EOF\n  a $(npm test)\nEOF",
    "cat <<EOF\n`npm test`\nEOF",
    "bash <<EOF\nnpm test\nEOF",
    "sh <<< 'npm test'",
    "cat <<EOF | npm test && make\na\nEOF",
    "echo ${A:-$(npm test)}",
    "f() { npm test; }",
    "trap 'npm test' EXIT",
    "for PATH in a; do npm test; done",
    "export A=1; npm test",
    "> file npm test",
    "[[ -n $(npm test) ]]",
    "echo $(( $(npm test) ))",
    "time { npm test; }",
    "coproc npm test",
    "NODE_ENV=$A npm test",
    "for ((i=0; i<2; i++)); do npm test; done",
    "A=($(npm test))",
    "time (npm test)",
];

#[test]
fn the_table_of_bash_rules() {
    for rule in ["Bash(npm *)", "Bash(npm:*)"] {
        (Project::new().allow(rule))
            .expect(Run, "Bash", PLAIN_NPM)
            .expect(Ask, "Bash", NPM_AND_MORE)
            .expect(Ask, "Bash", &["npmx", "'npm test'", r"npm\ test", "npm\rtest"]);
        (Project::new().allow("Bash").deny(rule))
            .expect(Deny, "Bash", PLAIN_NPM)
            .expect(Deny, "Bash", NPM_AND_MORE)
            .expect(Ask, "Bash", &["$A test"]);
    }
    Project::new().allow("Bash(npm*)").expect(Run, "Bash", &["npmx", "npm test"]);
}

#[test]
fn everyday_commands_pass_a_deny_rule_for_something_else() {
    Project::new().mode(BypassPermissions).deny("Bash(npm *)").expect(
        Run,
        "Bash",
        &[
            "npmx",
            "echo npm test",
            "echo '$(npm test)'",
            "command -v npm",
            "grep npm a",
            "bash script.sh",
            "source a/b",
            "git commit -m \"$(cat <<'EOF'\nnpm (it's fine)\n\nEOF\n)\"",
            "cat > a <<'EOF'\n`npm test`\nEOF\nmake",
            "cat <<EOF > a\n$HOME \"b\" \\$(npm)\nEOF",
            "python3 - <<'EOF'\nprint(2 - 1)\nEOF",
            "cat <<-EOF\n\ta\n\tEOF",
            "cat <<EOF | wc\na\nEOF",
            "cat <<EOF && make\na\nEOF\n",
            "python3 - 2>&1 <<'EOF' | tail\nprint(1 << 2)\nEOF",
            "for f in *.rs; do wc -l \"$f\" ${f%.rs}; done > a",
            "[ -f a ] && [ \"$A\" = b ] || exit 1",
            "if [[ -n $A && ! -d b ]]; then make; fi",
            "export A=1 B=\"$A:c\"; unset A",
            "A=1 B= make -j$(nproc)",
            "while read -r l; do echo \"$l\"; done < a",
            "mkdir -p a/{b,c} && ls a/*",
            "a=1; b=2",
            "find \"$A\" -name '*.o' -exec rm {} +",
            "ls | xargs -I{} cp {} b",
            "awk '{print $1}' a",
            "echo \"a $(ls) $(pwd)\"",
            "make &>log & wait",
            "# note\nmake # note\nmake |\n  wc",
            "printf '%s\\n' $'a\\tb' \"c$\"",
            "git diff HEAD@{1} a==b",
            "",
            "curl -s 'http://example.com?a=1&b' -d \"{\\\"a\\\": 1}\"",
            "echo 2>&1 a >&2",
            "(cd src; make) 2>&1 | tail",
            "echo $? $$",
        ],
    );
}

#[test]
fn a_large_file_can_be_written_with_a_here_document() {
    let body = "let total = price * count; // $HOME\n".repeat(5_000);
    let command = format!("cat > a <<'EOF'\n{body}EOF");
    Project::new().mode(AcceptEdits).deny("Bash(npm *)").expect(Run, "Bash", &[&command]);
}

#[test]
fn what_is_not_understood_is_never_approved_by_a_pattern_or_past_a_guard() {
    let (long, deep) =
        ("ls ".repeat(100_000), format!("{}ls{}", "( ".repeat(5_000), " )".repeat(5_000)));
    let (wrapped, delimiter) =
        ("nice ".repeat(500) + "ls", format!("cat <<{}\n", "A".repeat(1_014)));
    let commands = [
        "$A test",
        "$(echo ls)",
        "l? a",
        "{ls,a}",
        r"$'\x6cs'",
        "ls 'a",
        "ls )",
        "echo ls | sh",
        "sh -s < a",
        "bash /dev/stdin",
        "source <(echo ls)",
        "bash -c \"$A\"",
        "eval \"ls $A\"",
        "env -S 'ls a'",
        "timeout $A ls",
        "ls | xargs sh -c",
        "ls | xargs -I{} sh -c 'ls {}'",
        "ls | xargs env",
        "find . $A",
        r"find . -exec {} \;",
        "echo $((A))",
        "echo ${A@P}",
        "echo ${!A}",
        "((A))",
        "[[ $A -eq 1 ]]",
        "test -v 'a[$(ls)]'",
        "alias ls=make",
        "ls() { echo; }",
        "ls\0",
        "echo {A}>/dev/null",
        "[ a > b ]",
        "echo \\ #; make",
        "echo a\\\n#; make",
        "cat <<E\nE '\nE\nmake\n'",
        "bash -oc pipefail make",
        "sh -c 'echo &>/dev/null make'",
        "ls\n\\make",
        &long,
        &deep,
        &wrapped,
        &delimiter,
        &"cat <<A ".repeat(300),
        &"ls|".repeat(50_000),
        &format!("cat <<E\n{}\nE", "$(ls) ".repeat(30_000)),
    ];
    let patterns = "Bash(ls *) Bash(echo *) Bash(sh *) Bash(bash *) Bash(xargs *) Bash(find *) Bash($*) Bash(env *)";
    Project::new().mode(AcceptEdits).allow(patterns).expect(Ask, "Bash", &commands);
    Project::new().allow("Bash").expect(Run, "Bash", &commands);
    Project::new().mode(BypassPermissions).expect(Run, "Bash", &commands);
    Project::new().allow("Bash").deny("Bash(npm *)").expect(Ask, "Bash", &commands);
    Project::new().mode(BypassPermissions).ask("Bash(npm *)").expect(Ask, "Bash", &commands);
    assert!(!commands.into_iter().any(is_read_only_command));
}

#[test]
fn a_deny_rule_with_arguments_sees_past_options_and_doubts_expansions() {
    (Project::new()
        .allow("Bash")
        .deny("Bash(git push *) Bash(./deploy.sh 'prod') Bash(curl * | python3)"))
    .expect(
        Deny,
        "Bash",
        &[
            "git  'push'",
            "git -C src push",
            "git >/dev/null push",
            "ls && git 2>&1 push a",
            "git <<E push\nE",
            "0<a git push",
            "/TOP/project/deploy.sh prod",
            "ls; curl a|python3",
        ],
    )
    .expect(
        Ask,
        "Bash",
        &[
            "git $A",
            "git pu\"$A\"",
            "git p*",
            "git {push,a}",
            "echo push | xargs git",
            "./deploy.sh $A",
        ],
    )
    .expect(
        Run,
        "Bash",
        &["git log push", "git log $A", "git pushy", "./deploy.sh test", "curl a"],
    );
}

#[test]
fn a_rule_for_a_wrapper_approves_only_the_programs_that_it_names() {
    (Project::new().allow(
        "Bash(sudo apt *) Bash(xargs *) Bash(find *) Bash(bash *) Bash(timeout *) Bash(make)",
    ))
    .expect(
        Run,
        "Bash",
        &["sudo apt update", "bash -c make", "bash a.sh", "find . -exec echo {} +"],
    )
    .expect(
        Ask,
        "Bash",
        &[
            "sudo make",
            "sudo apt update; apt update",
            "xargs rm",
            "find . -exec rm {} +",
            "bash -c 'make; rm a'",
            "timeout 5 rm a",
        ],
    );
}

#[test]
fn a_rule_may_spell_out_assignments_and_chains() {
    (Project::new()
        .allow("Bash(A=1 make *) Bash(make a > log &) Bash(./a * | ./b) Bash(npm run test:*)"))
    .expect(
        Run,
        "Bash",
        &["A=1 make b", "make a > log &", "./a 1 | ./b", "npm run test", "npm run test:unit"],
    )
    .expect(
        Ask,
        "Bash",
        &["A=2 make b", "make a\n> log &", "./b", "./a 1; rm x | ./b", "npm run tests"],
    );
}

#[test]
fn only_reading_commands_run_beside_others() {
    for command in [
        "ls",
        "cat ../a | wc -l",
        "pwd; git status",
        "grep -rn a . 2>/dev/null",
        "timeout 1 cat < a",
    ] {
        assert!(is_read_only_command(command), "{command}");
    }
    for command in [
        "cd src",
        "export A=1",
        "A=1",
        "LANG=C ls",
        "ls > a",
        "ls &",
        "make",
        "sort -o a",
        "echo $(ls)",
        "./ls",
    ] {
        assert!(!is_read_only_command(command), "{command}");
    }
}

#[test]
fn a_launcher_or_a_variable_that_bash_runs_does_not_hide_a_command() {
    let launchers = "chrt -o 0,setpriv,prlimit --nofile=9,taskset 1,ionice -c 3,unshare -r,nsenter -t 1 -m,chroot /,\
        flock a,strace -f,ltrace,watch,busybox,stdbuf -oL,setsid,doas,fakeroot,valgrind -q,gosu me";
    let project = Project::new().mode(BypassPermissions).deny("Bash(touch *)");
    for launcher in launchers.split(',') {
        project.expect(Deny, "Bash", &[&format!("{launcher} touch X")]);
        project.expect(Run, "Bash", &[&format!("{launcher} make")]);
    }
    project.expect(
        Ask,
        "Bash",
        &[
            "chrt -o touch X",
            "runuser -u me touch X",
            "su -c 'touch X'",
            "script -c 'touch X'",
            "flock a -c 'touch X'",
            "setarch -R touch X",
            "/lib/ld-linux.so.2 /bin/touch X",
            "echo touch X | unshare",
            "strace -o '|touch X' ls",
            "PS4='$(touch X)'; set -x; :",
            "export PS4+=a",
            "declare -x 'PROMPT_COMMAND=a'",
            "BASH_ENV=a bash b",
            "env 'ENV=a' sh b",
            "env 'BASH_FUNC_ls%%=() { a; }' bash b",
            "read PS4 < a",
            "printf -v PS4 a",
            "printf -vPS4 a",
            "for PS4 in a; do :; done",
            "export \"$A\"=b",
            "declare -gn a=PS4",
        ],
    );
    project.expect(
        Run,
        "Bash",
        &["NODE_ENV=a make", "echo PS4=a", "env grep ENV a", "export A=$ENV"],
    );
}
