import csv
import io

import pytest

from farreach.analysis.figures.files import csv_text


def read_back(row):
    (found,) = csv.DictReader(io.StringIO(csv_text([row]), newline=""))
    return found


@pytest.mark.parametrize("name", ["=1+1", "+x", "-lr", "@SUM(A1)", " =1", "\t=1", "＝1", "-0.5"])
def test_text_that_a_spreadsheet_would_compute_is_marked_as_text(name):
    assert read_back({"run": name}) == {"run": f"'{name}"}


def test_numbers_and_plain_text_stay_as_they_are():
    row = {"loss": -0.5, "seed": -1, "run": 'a=b, "c"', "value": None}
    assert read_back(row) == {"loss": "-0.5", "seed": "-1", "run": 'a=b, "c"', "value": ""}


def test_a_line_break_in_a_name_starts_no_new_row():
    assert read_back({"run": "a\r=1+1", "seed": 0}) == {"run": "a\n=1+1", "seed": "0"}
