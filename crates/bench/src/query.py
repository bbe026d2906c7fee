"""Does one job through the official Python SDK, and prints the result with what it cost the engine."""

import dataclasses
import json
import resource
import sys
import time

import anyio
from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query


async def main(fleet: str, model: str, allowed: str, job_json: str) -> None:
    job = json.loads(job_json)
    options = ClaudeAgentOptions(
        cli_path=fleet,
        model=model,
        allowed_tools=allowed.split(","),
        resume=job["resume"],
        settings=job["hooks"] and json.dumps({"hooks": job["hooks"]}),
        mcp_servers=job["mcp_servers"] or {},
        output_format=job["schema"] and {"type": "json_schema", "schema": job["schema"]},
        env={"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"} if job["has_team"] else {},
        include_partial_messages=job["streams"],
    )
    began = time.perf_counter()
    results = [it async for it in query(prompt=job["prompt"], options=options) if isinstance(it, ResultMessage)]
    wall, usage = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    cost = {"cpu_ms": (usage.ru_utime + usage.ru_stime) * 1e3, "wall_ms": wall * 1e3, "rss_mb": usage.ru_maxrss / 1e3}
    print(json.dumps(dataclasses.asdict(results[-1]) | {"cost": cost}))


anyio.run(main, *sys.argv[1:])
