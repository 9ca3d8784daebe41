import pytest

from tests.docs.claims import CLAIMS
from tests.docs.figures import ROOT, disagreements


@pytest.mark.parametrize("path", CLAIMS)
def test_a_page_states_what_was_measured(path):
    assert disagreements((ROOT / path).read_text("utf-8"), CLAIMS[path]()) == []


@pytest.mark.parametrize(
    ("shown", "right", "wrong"),
    [
        ("0.84", 0.8433, 0.85),
        ("91.5%", 0.9147, 0.914),
        ("1", 0.998, 0.9),
        ("17,100", 17_140, 17_200),
        ("[`v2`](a/1.md) 3", 3, 2),
    ],
)
def test_a_figure_that_is_more_than_a_rounding_away_is_found(shown, right, wrong):
    text = f"## Other\nIt has 7.\n## Results\nIt\nhas {shown}."
    assert disagreements(text, [("## Results … It has", right)]) == []
    assert len(disagreements(text, [("## Results … It has", wrong), ("It had", right)])) == 2
