use fleet_shell::working_folder;
use serde_json::json;

use crate::fixture::Agent;

#[tokio::test]
async fn the_folder_and_variables_persist_however_the_command_ends() {
    for ending in [
        "true",
        "exit 3",
        "set -e; false; echo unreached",
        "set -eu; : $missing",
        "trap 'echo bye' EXIT",
        "exec 3>three 9>nine >/dev/null; exit 4",
        "set -a; IFS=x; pwd() { :; }; printf() { :; }",
    ] {
        for mut agent in Agent::in_both_shells() {
            agent
                .bash(&format!("cd sub; export A='x\n=é' EMPTY=; B=local; unset BASE; {ending}"))
                .await;
            let sub = agent.root.join("sub");
            assert_eq!(working_folder(&agent.context.memory), Some(sub.clone()), "{ending}");
            let changes = json!({ "A": "x\n=é", "EMPTY": "", "BASE": null });
            assert_eq!(agent.context.memory["shell.variables"], changes, "{ending}");

            let output = agent.bash("echo \"$PWD $A ${B-no} ${BASE-no}\"").await;
            assert_eq!(output.text, format!("{} x\n=é no no", sub.display()));
            assert!(output.remember.is_empty());
        }
    }
}

#[tokio::test]
async fn going_back_leaves_no_differences() {
    let mut agent = Agent::new();
    agent.bash("cd sub; export A=1 BASE=other PATH=/nowhere").await;
    agent.bash("cd ..; unset A; export BASE=given PATH=/usr/bin:/bin").await;
    assert_eq!(working_folder(&agent.context.memory), None);
    assert_eq!(agent.context.memory["shell.variables"], json!({}));
}

#[tokio::test]
async fn tracing_shows_the_command_only() {
    let mut agent = Agent::new();
    assert_eq!(agent.bash("set -x; echo a").await.text, "++ echo a\na");
    assert_eq!(agent.bash("set -x; exit 0").await.text, "++ exit 0");
}

#[tokio::test]
async fn a_shell_that_warns_at_its_start_still_reports() {
    let mut agent = Agent::new();
    agent.bash("export LC_ALL=xx_NOWHERE").await;
    agent.bash("cd sub").await;
    assert_eq!(working_folder(&agent.context.memory), Some(agent.root.join("sub")));
}

#[tokio::test]
async fn a_folder_that_has_gone_gives_way_to_the_root() {
    for mut agent in Agent::in_both_shells() {
        agent.bash("cd sub; /bin/rmdir ../sub").await;
        let output = agent.bash("pwd").await;
        assert!(
            output.text.starts_with(&format!("{}\n\n", agent.root.display())),
            "{}",
            output.text
        );
        assert!(output.text.contains("sub has gone"), "{}", output.text);
        assert_eq!(working_folder(&agent.context.memory), None);
    }
}

#[tokio::test]
async fn variables_that_cannot_be_kept_leave_the_earlier_ones() {
    let mut agent = Agent::new();
    agent.bash("export A=1").await;
    for command in ["export B=$(seq 20000)", "export B=$(seq 200000)", "export B=$'\\xff'"] {
        let output = agent.bash(command).await;
        assert!(output.text.contains("variables were not kept"), "{}", output.text);
        assert!(output.remember.is_empty());
    }
    assert!(agent.bash("exec true").await.remember.is_empty());
    assert_eq!(agent.bash("echo $A").await.text, "1");
}

#[tokio::test]
async fn every_character_of_a_variable_persists_however_the_shell_quotes_it() {
    let ascii = String::from_iter((1..128u8).map(char::from));
    let printable = ascii.replace(|it: char| it.is_control(), "");
    for value in [&ascii, &printable, "é\u{85}\u{200b}😀\\", "a\nexport B=\"c\"\n", "$'\\n'"] {
        for setup in ["", "export LC_ALL=C.UTF-8", "[ -z \"$BASH\" ] || set -o posix"] {
            for mut agent in Agent::in_both_shells() {
                let quoted = value.replace('\'', "'\\''");
                agent.bash(&format!("{setup}\nexport A='{quoted}' MARKED")).await;
                let mut variables = agent.context.memory["shell.variables"].clone();
                variables.as_object_mut().expect("a map").remove("LC_ALL");
                assert_eq!(variables, json!({ "A": value }), "{setup}");
            }
        }
    }
    let mut agent = Agent::new();
    agent.bash("declare -ax LIST=(1 $'a\\nb'); declare -irx NUMBER=3").await;
    assert_eq!(agent.context.memory["shell.variables"], json!({ "NUMBER": "3" }));
}
