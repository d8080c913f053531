from pathlib import Path

from maatml import steps


def test_the_page_of_commands_lists_every_function():
    page = (Path(__file__).parents[2] / "docs/commands.md").read_text(encoding="utf-8")
    listed = "".join(line.split("|")[2] for line in page.splitlines() if line.startswith("| `"))
    assert [name for name in steps.__all__ if f"`{name}`" not in listed] == []
