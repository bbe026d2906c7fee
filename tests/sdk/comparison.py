"""Turns what a program saw into comparable records, and lists the differences between two lists of them."""

import dataclasses
import difflib
import json
import re

from claude_agent_sdk import ResultError, SystemMessage
from harness import Run

ID = re.compile(r"(^|_)(id|uuids?)$|Id$|^(pid|signature)$")
MEASURE = re.compile(r"([tT]okens|_ms|Ms|_usd|USD|timestamp|_time|_at|^percentage)$")
PROSE = {"errors", "message"}
ABSENT = "absent"


def records(seen, folder):
    """Pairs of a kind and its fields, for a run or for one such pair."""
    if not isinstance(seen, Run):
        return [(seen[0], normal(seen[1], "", folder))]
    found = [(kind_of(it), it.data if isinstance(it, SystemMessage) else it) for it in seen]
    if seen.error:
        names = ["subtype", "exit_code", "terminal_reason"] if isinstance(seen.error, ResultError) else []
        found.append(
            ("exception", {"class": type(seen.error).__name__} | {it: getattr(seen.error, it) for it in names})
        )
    return [(kind, normal(fields, "", folder)) for kind, fields in found]


def kind_of(message):
    if isinstance(message, SystemMessage):
        return message.subtype
    kind = type(message).__name__.removesuffix("Message").lower()
    if kind == "streamevent":
        return f"event:{message.event['type']}"
    if kind == "result":
        return kind
    block = "text" if isinstance(message.content, str) else type(message.content[0]).__name__
    return f"{kind}:{block.removesuffix('Block').lower()}"


def normal(value, key, folder):
    """Ids, times, counts of tokens and prose keep only their type. A text of one word is not prose."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {name: normal(field, name, folder) for name, field in value.items() if field is not None}
    if isinstance(value, list):
        return [normal(item, key, folder) for item in value]
    if ID.search(key):
        return "<id>"
    if isinstance(value, str):
        if key in PROSE:
            return "<prose>"
        if MEASURE.search(key):
            return "<time>"
        return "<prose>" if " " in value else value.replace(str(folder), "")
    return "<number>" if MEASURE.search(key) and not isinstance(value, bool) else value


def field_differences(path, theirs, ours):
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for name in sorted(theirs.keys() | ours.keys()):
            yield from field_differences(f"{path}.{name}", theirs.get(name, ...), ours.get(name, ...))
    elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        for pair in zip(theirs, ours, strict=True):
            yield from field_differences(f"{path}[]", *pair)
    elif theirs != ours:
        shown = [ABSENT if side is ... else json.dumps(side) for side in (theirs, ours)]
        yield f"{path}: {shown[0]} -> {shown[1]}"


def differences(theirs, ours):
    """Lines of the forms `-kind` (only the CLI sent it), `+kind` (only Fleet) and `kind.field: theirs -> ours`."""
    matcher = difflib.SequenceMatcher(None, [kind for kind, _ in theirs], [kind for kind, _ in ours], autojunk=False)
    for change, start, end, our_start, our_end in matcher.get_opcodes():
        if change == "equal":
            for (kind, their_fields), (_, our_fields) in zip(theirs[start:end], ours[our_start:our_end], strict=True):
                yield from field_differences(kind, their_fields, our_fields)
        else:
            yield from (f"-{kind}" for kind, _ in theirs[start:end])
            yield from (f"+{kind}" for kind, _ in ours[our_start:our_end])
