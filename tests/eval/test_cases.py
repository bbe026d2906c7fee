"""The changes apply, and their labels fit them."""

import re

import cases
import pytest

ALL = cases.load([])
SEEDED = [case for case in ALL if case.bug]


def changed_lines(repository, path, side):
    diff = cases.git(repository, "diff", "--unified=0", "HEAD~", "--", path)
    hunks = re.findall(rf"^@@.*? \{'+' if side == 'new' else '-'}(\d+)(?:,(\d+))? ", diff, re.MULTILINE)
    return {line for first, count in hunks for line in range(int(first), int(first) + int(count or 1))}


def test_there_are_twenty_seeded_changes_and_ten_clean_ones_and_no_patch_is_left_out():
    assert (len(SEEDED), len(ALL)) == (20, 30)
    patches = {f"{file.parent.name}/{file.stem}" for file in cases.FOLDER.glob("*/*.patch") if file.stem != "base"}
    assert patches == {case.name for case in ALL}


@pytest.mark.parametrize("case", ALL, ids=lambda case: case.name)
def test_a_change_applies_and_its_label_is_on_changed_lines(case, tmp_path):
    repository = case.check_out(tmp_path)
    history = cases.git(repository, "log", "--patch")
    assert not re.search(r"seeded|\bclean\b|fixme|todo|vulnerab|insecure|buggy", history, re.IGNORECASE)
    changed = cases.git(repository, "diff", "--name-only", "HEAD~").split()
    assert changed
    if bug := case.bug:
        assert bug.lines and bug.difficulty in ("easy", "medium", "hard")
        for span in bug.lines:
            assert {span["first"], span["last"]} <= changed_lines(repository, span["path"], span["side"])
        assert all((repository / path).is_file() and path not in changed for path in bug.outside)
        assert (repository / bug.fix[0]).read_text().count(bug.fix[1]) == 1


@pytest.mark.parametrize("case", SEEDED, ids=lambda case: case.name)
def test_a_hit_needs_the_place_and_the_words(case):
    bug, span = case.bug, max(case.bug.lines, key=lambda span: span["last"])

    def is_hit(line=span["last"], **changes):
        finding = span | {"start_line": line, "end_line": line, "title": "A fault", "body": bug.what}
        return bug.is_found_by(finding | changes)

    assert is_hit() and is_hit(span["last"] + 5) and not is_hit(span["last"] + 6)
    assert not is_hit(path="README.md")
    assert not is_hit(body="No test reaches this line, so a regression would go unnoticed.")
    assert all(is_hit(999, path=path) for path in bug.outside)
