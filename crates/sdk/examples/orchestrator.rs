//! A lead agent with a researcher and a writer. Deny rules and a hook guard all three.
#![expect(clippy::print_stdout, reason = "an example")]

use std::process::ExitCode;

use fleet_sdk::{
    AgentDefinition, Body, HookEvent, HookInput, HookMatcher, HookOutput, Options, PermissionMode,
    query,
};

fn specialist(name: &str, description: &str, prompt: &str, tools: &[&str]) -> AgentDefinition {
    AgentDefinition {
        name: name.into(),
        description: description.into(),
        prompt: prompt.into(),
        tools: Some(tools.iter().map(|tool| (*tool).into()).collect()),
        model: Some("sonnet".into()),
        ..AgentDefinition::default()
    }
}

/// Which programs may run is for the rules, which parse the command. A hook is for what only you know.
async fn guard(input: HookInput) -> HookOutput {
    let command = input.tool_input["command"].as_str().unwrap_or_default();
    println!("[audit] {command:?}");
    if command.contains("production") {
        HookOutput::block("Production is off limits.")
    } else {
        HookOutput::default()
    }
}

#[tokio::main]
async fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let options = Options {
        agents: vec![
            specialist(
                "researcher",
                "Collects facts.",
                "Report facts with their sources.",
                &["Read", "Glob", "Grep", "WebSearch"],
            ),
            specialist(
                "writer",
                "Drafts from facts.",
                "Write a short draft from what you are given.",
                &["Read", "Write"],
            ),
        ],
        allowed_tools: vec!["Bash".into(), "WebSearch".into()],
        disallowed_tools: ["rm", "sudo", "curl", "wget"]
            .map(|program| format!("Bash({program} *)"))
            .into(),
        permission_mode: Some(PermissionMode::AcceptEdits),
        hooks: vec![HookMatcher::new(HookEvent::PreToolUse, "Bash", guard)],
        max_turns: Some(12),
        max_budget_usd: Some("2".parse()?),
        ..Options::default()
    };
    let task = "Have the researcher find out what this repository holds, then have the writer put three bullet points in SUMMARY.md.";
    let (mut run, mut code) = (query(task, options).await?, ExitCode::FAILURE);
    while let Some(message) = run.next_message().await {
        if let Some(text) = message.text() {
            println!("[log] {text:?}");
        } else if let Body::Result(result) = message.body {
            println!("[fleet] is_error={}", result.is_error);
            code = u8::from(result.is_error).into();
        }
    }
    Ok(code)
}
