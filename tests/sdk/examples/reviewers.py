"""Three reviewers read the diff on standard input at once. `fleet` must be on the PATH."""

import asyncio
import json
import shutil
import sys

from claude_agent_sdk import ClaudeAgentOptions, ResultError, ResultMessage, query

SUBJECTS = ["naming", "security", "coverage"]
OPTIONS = ClaudeAgentOptions(
    cli_path=shutil.which("fleet") or sys.exit("fleet is not on the PATH"),
    tools=["Read", "Glob", "Grep"],
    permission_mode="dontAsk",
    max_turns=5,
    max_budget_usd=2,
)


async def review(subject, diff):
    """One reviewer's failure must not lose the other reviews."""
    try:
        messages = [it async for it in query(prompt=f"Review the {subject} of this diff:\n{diff}", options=OPTIONS)]
    except ResultError as error:
        return f"unfinished: {error.subtype}"
    return next(message.result for message in messages if isinstance(message, ResultMessage))


async def main(diff):
    reviews = await asyncio.gather(*(review(subject, diff) for subject in SUBJECTS))
    print(json.dumps(dict(zip(SUBJECTS, reviews, strict=True)), indent=2))


if __name__ == "__main__":
    asyncio.run(main(sys.stdin.read()))
