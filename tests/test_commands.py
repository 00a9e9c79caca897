"""What holds for every computing command."""

import pytest

from tests.commands import refusal


@pytest.mark.parametrize(
    "command",
    [
        "align kept other",
        "call other --reference kept",
        "coverage kept",
        "fold kept",
        "makedb kept",
        "scan kept --size 4",
        "search other kept",
        "windows kept",
    ],
)
def test_an_output_never_replaces_an_input(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("kept", "other"):
        (tmp_path / name).write_text(">a\nACGU\n")
    (tmp_path / "link").symlink_to("kept")
    assert "link: is an input" in refusal(*command.split(), "-o", "link")
    assert (tmp_path / "kept").read_text() == ">a\nACGU\n"
