import csv
import io

import pytest
from ansible_collections.slicewise.gpu.plugins.plugin_utils._spreadsheet import csv_text


def cells(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("value", ["plain", "a,b", 'say "hi"', "two\nlines", "carriage\rreturn", "größe", "1g.10gb+me"])
def test_text_comes_back_as_it_was(value):
    assert cells(csv_text(["a", "b"], [{"a": value, "b": 1}])) == [["a", "b"], [value, "1"]]


@pytest.mark.parametrize("value", ["=1+1", "+1", "-1+2", "@SUM(A1)", " =1"])
def test_formulas_become_text(value):
    assert cells(csv_text([value], [{value: value}])) == [["'" + value], ["'" + value]]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("value", ["x;=1+1", "x,y; @A1", 'x;"=1', "x\t=1", "\t=1", "\r=1", "x\n-1"])
def test_no_formula_appears_where_cells_are_split_at_another_character(value, delimiter):
    rows = csv.reader(io.StringIO(csv_text("ab", [{"a": "host", "b": value}]), newline=""), delimiter=delimiter)
    assert [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))] == []


def test_numbers_stay_numbers_and_gaps_stay_empty():
    assert csv_text(["a", "b", "c", "d"], [{"a": -3, "b": 0.5, "c": None}]) == "a,b,c,d\r\n-3,0.5,,\r\n"
