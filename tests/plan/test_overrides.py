import pytest
from hypothesis import given
from hypothesis import strategies as st

from maatml.plan.overrides import parse_override, spell

texts = st.text(max_size=12)
values = st.recursive(
    texts | st.none(),
    lambda it: st.lists(it, max_size=3) | st.dictionaries(texts, it, max_size=3),
    max_leaves=6,
)


@given(values)
def test_a_spelt_value_reads_back(value):
    assert parse_override(f"key={spell(value)}").values() == [value]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("1e-3,0123", ["1e-3", "0123"]),
        ("[a, b c],[]", [["a", "b c"], []]),
        ("{min: 0.8, tier:advisory}", [{"min": "0.8", "tier": "advisory"}]),
        ("[camera:G1,http://host/x]", [["camera:G1", "http://host/x"]]),
        ("'a,b'", ["a,b"]),
        (r"a\,b", ["a,b"]),
        ("it's", ["it's"]),
        ("null", [None]),
        ("'null'", ["null"]),
        ("range(1,4)", ["1", "2", "3"]),
        ("choice(0123,1.10)", ["0123", "1.10"]),
    ],
)
def test_values_follow_hydras_grammar(value, expected):
    assert parse_override(f"key={value}").values() == expected
