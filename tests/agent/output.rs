use std::os::unix::fs::PermissionsExt;

use fleet_testkit::Reply;
use serde_json::json;

use crate::support::{Machine, SONNET, column, nanos, replying, run, run_with_input};

#[test]
fn text_is_the_answer_and_the_prompt_may_be_piped() {
    let (model, machine) = (replying([Reply::text("Bonjour.")]), Machine::new());
    let ran =
        run_with_input(machine.fleet(&model).arg("-p"), "Say @README.md in French\n".as_bytes());
    assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.as_str()), (Some(0), "Bonjour.\n", ""));
    assert_eq!(model.calls()[0].request.prompt(), "Say @README.md in French\n");
}

#[test]
fn json_is_the_result_alone() {
    let model = replying([Reply::text("Hello.")]);
    let result =
        run(&mut Machine::new().agent(&model, &["--model=sonnet", "--effort=low"])).json(0);
    let fields = ["type", "subtype", "is_error", "result", "stop_reason", "num_turns"]
        .map(|field| result[field].clone());
    assert_eq!(json!(fields), json!(["result", "success", false, "Hello.", "end_turn", 1]));
    let call = &model.calls()[0];
    assert_eq!(
        (nanos(&result["total_cost_usd"]), &result["usage"]["output_tokens"]),
        (call.cost, &json!(call.usage.output))
    );
    assert_eq!((call.request.model(), call.request.max_tokens()), ("claude-sonnet-5-6", 32_000));
    assert_eq!(call.request.body()["output_config"], json!({"effort": "low"}));
}

#[test]
fn stream_json_has_a_line_for_each_block_and_result() {
    let model = replying([
        Reply::text("Looking.").and_tool("Read", json!({"file_path": "a.txt"})),
        Reply::text("It says hi."),
    ]);
    let machine = Machine::new();
    machine.write("a.txt", "hi\n");
    let arguments = [
        "-p",
        "Go",
        "--output-format",
        "stream-json",
        "--verbose",
        "--permission-mode",
        "plan",
        "--allowedTools",
        "Read,Bash(git *)",
    ];
    let lines = json!(run(machine.fleet(&model).args(arguments)).json_lines());

    assert_eq!(
        column(&lines, "type"),
        ["system", "assistant", "assistant", "user", "assistant", "result"]
    );
    assert_eq!([&lines[0]["subtype"], &lines[0]["permissionMode"]], ["init", "plan"]);
    assert_eq!(
        lines[0]["tools"],
        json!([
            "Read",
            "Glob",
            "Grep",
            "Write",
            "Edit",
            "NotebookEdit",
            "TodoWrite",
            "Bash",
            "BashOutput",
            "KillShell",
            "WebFetch",
            "WebSearch",
            "Task"
        ])
    );
    assert_eq!(lines[1]["message"]["id"], lines[2]["message"]["id"]);
    assert_eq!(
        lines[3]["message"]["content"][0]["tool_use_id"],
        lines[2]["message"]["content"][0]["id"]
    );
    assert!(
        column(&lines, "session_id")
            .iter()
            .all(|id| id.is_string() && **id == lines[0]["session_id"])
    );
}

#[test]
fn max_turns_allows_that_many_tool_turns_and_one_more_reply() {
    let look = || Reply::tool("Glob", json!({"pattern": "*"}));
    let model = replying([look(), look(), Reply::text("Done.")]);
    assert_eq!(
        run(&mut Machine::new().agent(&model, &["--max-turns=2"])).json(0)["result"],
        "Done."
    );

    let model = replying([look()]);
    let result = run(&mut Machine::new().agent(&model, &["--max-turns=2"])).json(1);
    assert_eq!(
        (&result["subtype"], &result["num_turns"], model.calls().len()),
        (&json!("error_max_turns"), &json!(3), 3)
    );
}

#[test]
fn bad_input_is_refused_before_anything_is_sent() {
    let (model, machine) = (replying([Reply::empty()]), Machine::new());
    run(machine.agent(&model, &[]).env("ANTHROPIC_API_KEY", " "))
        .assert_refused(1, "ANTHROPIC_API_KEY is not set");
    run(machine.agent(&model, &[]).env("ANTHROPIC_BASE_URL", "localhost"))
        .assert_refused(1, "ANTHROPIC_BASE_URL");
    run(machine.agent(&model, &[]).env("FLEET_MAX_RETRIES", "many"))
        .assert_refused(1, "from 0 to 100");
    run(machine.agent(&model, &[]).env("FLEET_STATE_DIR", "/dev/null/x"))
        .assert_refused(1, "FLEET_STATE_DIR");
    run(machine.fleet(&model).args(["-p", " "])).assert_refused(1, "the prompt is empty");
    run(&mut machine.agent(&model, &["--model", SONNET, "--effort=xhigh"]))
        .assert_refused(1, "does not take effort");
    run(&mut machine.agent(&model, &["--allowedTools=Bash(npm"]))
        .assert_refused(1, "`Bash(npm` is not a permission rule");
    for flag in
        ["--max-budget-usd=-1", "--max-budget-usd=NaN", "--permission-mode=auto", "--no-such-flag"]
    {
        assert_eq!(run(&mut machine.agent(&model, &[flag])).code, Some(1), "{flag}");
    }
    assert_eq!(model.calls().len(), 0);
}

#[test]
fn journals_are_private_to_their_owner() {
    let machine = Machine::new();
    run(&mut machine.agent(&replying([Reply::text("Hello.")]), &[])).json(0);
    let folder = machine.state_dir().join("journals");
    let paths: Vec<_> = folder
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().path())
        .chain([folder.clone()])
        .collect();
    assert_eq!(
        paths
            .iter()
            .map(|path| path.metadata().unwrap().permissions().mode() & 0o777)
            .collect::<Vec<_>>(),
        [0o600, 0o600, 0o700]
    );
}
