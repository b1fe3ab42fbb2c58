import openpyxl
import pytest

from shortlist._errors import InputError
from shortlist._readers import read
from support.reading import label_sets, lists

TABLE = [["clip", "pitch", "length", "species"], ["007", 1.234, "2,5", "'=SUM(A1)"], [8, 2, "3,5", "NA"]]


@pytest.fixture
def book(tmp_path):
    def book(**sheets):
        workbook = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = workbook.create_sheet(title)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return book


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_table_below_a_title_and_beside_a_margin(options, book):
    path = book(about=[["Recorded in spring"]], calls=[["Birds"], [], *[[None, *row] for row in TABLE]])
    data = read(path, candidates="species", id=0, **options)
    assert (lists(data.X), data.ids.tolist()) == ([[1.234, 2.5], [2, 3.5]], ["007", "8"])
    assert label_sets(data) == [{"=SUM(A1)"}, {"NA"}]


def test_several_tables_need_a_choice(book):
    path = book(spring=TABLE, autumn=TABLE[:2])
    with pytest.raises(InputError, match=r"'spring', 'autumn'.*`sheet`"):
        read(path, candidates="species")
    with pytest.raises(InputError, match="Did you mean 'autumn'"):
        read(path, candidates="species", sheet="autum")
    for sheet in ("Autumn", -1, "2"):
        assert read(path, candidates="species", sheet=sheet).X.shape[0] == 1


def test_a_stray_word_gives_the_sheets_row(book):
    with pytest.raises(InputError, match="sheet 'calls', row 5, column 'pitch': 'high'"):
        read(book(calls=[*TABLE, [], [9, "high", 1, "owl"]]), candidates="species")


def test_a_formula_that_was_never_calculated_is_no_missing_value(book):
    with pytest.raises(InputError, match=r"row 4, column 'pitch': '=1\+1' is not a number"):
        read(book(calls=[*TABLE, [9, "=1+1", 1, "owl"]]), candidates="species")


def test_an_old_workbook_is_named_as_such(write):
    with pytest.raises(InputError, match=r"old \.xls"):
        read(write(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "a.xls"))
