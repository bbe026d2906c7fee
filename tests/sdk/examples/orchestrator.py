"""An orchestrator with a researcher, a writer and a guard on Bash. `fleet` must be on the PATH."""

import shutil
import sys

import anyio
from claude_agent_sdk import AgentDefinition, ClaudeAgentOptions, HookMatcher, ResultError, ResultMessage, query

TASK = "Have the researcher survey this folder, then have the writer sum it up in SUMMARY.md."
FORBIDDEN = {"rm", "sudo", "curl", "wget"}


async def guard(call, _tool_use_id, _context):
    command = call["tool_input"]["command"]
    if FORBIDDEN.isdisjoint(command.split()):
        return {}
    print(f"[guard] refused: {command}")
    verdict = {"permissionDecision": "deny", "permissionDecisionReason": "That program is not allowed here."}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **verdict}}


OPTIONS = ClaudeAgentOptions(
    cli_path=shutil.which("fleet") or sys.exit("fleet is not on the PATH"),
    agents={
        "researcher": AgentDefinition("Finds facts.", "Report facts, with sources.", ["Read", "Grep"], model="sonnet"),
        "writer": AgentDefinition("Writes drafts.", "Write briefly.", ["Read", "Write"], model="sonnet"),
    },
    allowed_tools=["Read", "Grep", "Write", "Bash", "Task"],
    permission_mode="acceptEdits",
    hooks={"PreToolUse": [HookMatcher(matcher="Bash", hooks=[guard])]},
    max_turns=12,
    max_budget_usd=5,
)


async def main():
    try:
        async for message in query(prompt=TASK, options=OPTIONS):
            if isinstance(message, ResultMessage):
                print(f"[fleet] is_error={message.is_error}")
    except ResultError as error:
        return "; ".join(error.errors)


if __name__ == "__main__":
    sys.exit(anyio.run(main))
