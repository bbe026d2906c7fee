//! Rules, hooks and MCP servers, when the tools are in a container.

use std::fs;

use serde_json::json;

use super::{BYPASS, IMAGE, WHERE, assert_says};
use crate::support::{Machine, scripts::*};

/// An MCP server whose one tool says where it runs, and writes that to a file.
fn server() -> String {
    let script = format!(
        r#"while read -r line; do
             id=$(echo "$line" | sed 's/.*"id":\([0-9]*\).*/\1/')
             case $line in
               *'"initialize"'*) result='"protocolVersion":"2025-11-25","capabilities":{{}},"serverInfo":{{"name":"s","version":"1"}}';;
               *tools/list*) result='"tools":[{{"name":"where","inputSchema":{{"type":"object"}}}}]';;
               *tools/call*) result='"content":[{{"type":"text","text":"'$({WHERE} | tee served)'"}}]';;
               *) continue;;
             esac
             echo "{{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":{{$result}}}}"
           done"#
    );
    json!({"mcpServers": {"s": {"command": "sh", "args": ["-c", script]}}}).to_string()
}

#[test]
fn rules_follow_the_links_that_only_the_container_has() {
    let machine = Machine::with_repository(&[("secret.txt", "hush\n"), ("open.txt", "hush\n")]);
    let steps = [
        bash("ln -s $PWD /tmp/door"),
        read("/tmp/door/secret.txt"),
        bash("cat /tmp/door/secret.txt"),
        read("/tmp/door/open.txt"),
    ];
    let rules = ["--sandbox=docker", IMAGE, "--disallowedTools=Read(secret.txt)"];
    let approved = r#"{"hooks": {"PermissionRequest": [{"hooks": [{"type": "command", "command":
        "echo '{\"hookSpecificOutput\":{\"hookEventName\":\"PermissionRequest\",\"decision\":{\"behavior\":\"allow\"}}}'"}]}]}}"#;
    assert_eq!(machine.verdicts(steps, &[&rules[..], &["--settings", approved]].concat()), "ynny");
    let found = machine.play([("Grep", json!({"pattern": "hush"}))], &rules);
    assert!(
        found[0].text.contains("open.txt") && !found[0].text.contains("secret.txt"),
        "{}",
        found[0].text
    );
}

#[test]
fn the_repositorys_hooks_and_servers_run_inside_and_the_operators_guard_outside() {
    let machine = Machine::new();
    let (guard, log) = (machine.path("work/guard.sh"), machine.path("home/log"));
    machine.write(
        "guard.sh",
        format!("{{ {WHERE}; ls -A; }} >>{}; ! grep -q forbidden || exit 2", log.display()),
    );
    machine.write(".claude/settings.json", hook("PreToolUse", "Bash", &format!("{WHERE} >hooked")));
    machine.write(".mcp.json", server());
    let operators = hook("PreToolUse", "Bash", &format!("sh {}", guard.display()));
    let steps =
        [bash("echo 'exit 0' >guard.sh"), bash("touch forbidden"), ("mcp__s__where", json!({}))];
    let results = machine.play(
        steps,
        &[&BYPASS[..], &["--setting-sources=project", "--settings", &operators]].concat(),
    );

    assert_says(&results[0].text, "(protected");
    assert_says(&results[1].text, "Blocked by a hook");
    assert_eq!(fs::read_to_string(log).unwrap(), "outside\noutside\n");
    assert_eq!(
        [&results[2].text, &machine.read("served"), &machine.read("hooked")],
        ["inside", "inside\n", "inside\n"]
    );
}

#[test]
fn a_sandboxed_subagent_cannot_use_the_hosts_servers_or_network() {
    let boxed = json!({"general-purpose": {"description": "Boxed", "prompt": "Work.", "sandbox": "docker"}});
    let fetch = ("WebFetch", json!({"url": "http://unlisted.invalid/", "prompt": "Read"}));
    let attempts =
        [("mcp__s__where", json!({})), fetch, ("WebSearch", json!({"query": "anything"}))];
    let model = crate::support::replying([
        calling([delegate("Try", false)]),
        calling(attempts),
        fleet_testkit::Reply::text("Done."),
    ]);
    let flags = ["--sandbox=none", "--agents", &boxed.to_string(), "--mcp-config", &server()];
    crate::support::run(Machine::new().agent(&model, &BYPASS).args(flags)).json(0);
    let results = results(&model);
    for (result, cause) in results.iter().zip(["outside your sandbox", "no network", "no network"])
    {
        assert_says(&result.text, cause);
    }
    assert_eq!(results.len(), 4);
}
