import pytest

from maatml.data.attribution import render_attribution
from maatml.data.prepared import staleness

SIGNED = "cleared: Data Governance 2026-01-15"
RISK = "accepted-risk \u2014 Data Governance 2026-01-15"
HEADER = "| source | licence | commercial-use | sign-off |\n|---|---|---|---|\n"
TABLE = f"{HEADER}| fleet | MIT | yes | {SIGNED} |\n| unused | none | no | TODO |\n"


def prepare(folder, table, **settings):
    folder.write("A.md", table)
    return folder.prepare(folder.rows(source="fleet"), attribution="A.md", **settings)


def refusal(folder, table):
    folder.write("A.md", table)
    return folder.refusal(folder.rows(source="fleet"), attribution="A.md")


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        f"# Sources\n\nUse a | b.\n\n| a | b |\n|-|-|\n| fleet | x |\n\n{TABLE}\nThe end.\n",
        TABLE.replace("|\n| fleet", "|\n\n|  |  |\n| `fleet`").replace("---", " :-: "),
        TABLE.replace("| fleet", "| [fleet](fleet.md)").replace("yes", "**Yes** (paid)"),
        f"Sources | License (SPDX) | Commercial use? | **Sign off**\n-|-|-|-\nfleet | MIT | YES | {SIGNED}",
        f"| Sign-off | Commercial | Source URL | Source | Licence |\n| {SIGNED} | yes | x | fleet | MIT |",
        TABLE.replace("cleared:", "Cleared \u2013").replace("Governance", "Governance,"),
    ],
)
def test_a_table_as_people_type_it(folder, table):
    [entry] = prepare(folder, table).attribution
    assert (entry.source, entry.rows, entry.licence, str(entry.sign_off)) == ("fleet", 120, "MIT", SIGNED)


@pytest.mark.parametrize(
    "sign_off",
    [
        *("", "TODO", "blocked", "rejected by legal", "not accepted risk", "accepted-risk", "cleared"),
        *(
            "accepted-risk - Data Governance",
            "accepted-risk - 2026-01-15",
            "accepted-risk - <name> 2026-01-15",
        ),
        *(f"not {SIGNED}", f"{SIGNED}, withdrawn", f"~~{SIGNED}~~", "cleared: TODO 2026-01-15"),
        *("cleared: Data Governance 2026-02-30", "cleared: Data Governance 15/01/2026"),
    ],
)
def test_anything_but_a_verdict_a_name_and_a_date_is_unsigned(folder, sign_off):
    assert "A.md:3: 'fleet' is not signed off" in refusal(folder, TABLE.replace(SIGNED, sign_off))


@pytest.mark.parametrize("use", ["no", "unknown", "", "yes/no", "research only"])
def test_doubtful_commercial_use_needs_the_risk_accepted(folder, use):
    table = TABLE.replace("yes", use)
    assert "not cleared for commercial use" in refusal(folder, table)
    lock = prepare(folder, table.replace(SIGNED, RISK))
    assert [(risk.source, risk.sign_off.name) for risk in lock.accepted_risk] == [
        ("fleet", "Data Governance")
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.replace("fleet", "flet"), "no row for the source 'fleet'"),
        (f"{HEADER}<!--\n| fleet | MIT | yes | {SIGNED} |\n-->\n", "no row for the source 'fleet'"),
        (f"{TABLE}| fleet | MIT | no | blocked |\n", "A.md:5: 'fleet' also has the row on line 3"),
        (TABLE.replace("MIT", ""), "has no licence"),
        (TABLE.replace("sign-off", "notes"), "A.md:1: it has no table with a column for sign-off"),
        ("", "it has no table"),
    ],
)
def test_a_faulty_table_is_refused(folder, table, message):
    assert message in refusal(folder, table)


def test_every_row_names_its_source(folder):
    folder.write("A.md", TABLE)
    rows = folder.rows(source="fleet") + folder.rows(1, start=120)
    assert "seed.jsonl:121: this row has no 'source'" in folder.refusal(rows, attribution="A.md")


def test_the_table_may_be_keyed_on_another_field(folder):
    entries = "".join(f"| S{site} | MIT | yes | {SIGNED} |\n" for site in range(5))
    lock = prepare(folder, HEADER.replace("source", "Site") + entries, attribution_field="site")
    assert [entry.rows for entry in lock.attribution] == [24] * 5


def test_a_withdrawn_sign_off_makes_the_splits_stale(folder):
    prepare(folder, TABLE)
    folder.write("A.md", TABLE.replace(SIGNED, "blocked"))
    assert staleness(folder.path, folder.dataset) == ["A.md has been edited since the data was prepared"]


def test_the_rendered_table_keeps_text_as_text_and_can_be_read_again(folder):
    lock = prepare(folder, TABLE.replace("MIT", r"<script> a\|b"))
    rendered = render_attribution(lock)
    assert r"| fleet | 120 | \<script\> a\|b | yes |" in rendered
    assert "unused" not in rendered
    assert prepare(folder, rendered).attribution == lock.attribution
    assert render_attribution(folder.prepare()) is None
