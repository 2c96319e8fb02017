"""Where a table starts and ends, what a sheet holds beside values, and how each guess is overruled."""

import io
import zipfile

import pytest
import xlsxwriter

from dynmodel.errors import InvalidArgumentError
from dynmodel.transfer.cells import Unusable
from dynmodel.transfer.options import Options
from dynmodel.transfer.sources import SourceFile, read_files
from tests.dynmodel.transfer.files import workbook


@pytest.fixture
def contents(save):
    def read(content, name="a.csv", **given):
        return read_files([SourceFile(name, save(name, content))], Options(**given))

    return read


@pytest.fixture
def read(contents):
    """The header and the records, each with bars between its cells, and the numbers of the bad rows."""

    def read(content, name="a.csv", **given):
        [table] = contents(content, name, **given).tables
        batches = list(table.batches())
        rows = [table.headers, *(row for batch in batches for row in zip(*batch.columns, strict=True))]
        return ["|".join(row) for row in rows], sorted(row for batch in batches for row, _ in batch.faults)

    return read


STACKED = "name,qty\na,1\nb,2\n\ncity,zone\nLeeds,N\n"
GUESSED = {
    "no header": ("Alder,12,2031-01-30\nBirch,3,2031-02-04", "Column 1|Column 2|Column 3", 2, []),
    "years as a header": ("name,2021,2022\na,5,6\nb,7,8", "name|2021|2022", 2, []),
    "years above numbers like years": ("farm,2021,2022\na,1950,2010\nb,2040,1980", "farm|2021|2022", 2, []),
    "early years as a header": ("parish,1881,1891\na,512,640\nb,77,81", "parish|1881|1891", 2, []),
    "sizes as a header": ("dress,10,12,14\na,5,6,1\nb,7,8,0", "dress|10|12|14", 2, []),
    "a usual name beside a number": ("size,10\ns,12\nm,14", "size|10", 2, []),
    "years in every record": ("Ann,1901,1980\nBo,1920,1999", "Column 1|Column 2|Column 3", 2, []),
    "no header and one number": ("Alder,10\nBirch,12", "Column 1|Column 2", 2, []),
    "days as a header": ("name,2031-01-30\na,5\nb,7", "name|2031-01-30", 2, []),
    "positions as a header": ("0,1,2\n7,5,6\n4,7,8", "0|1|2", 2, []),
    "one column": ("name\nSmith, Ann\nJones, Bo\nLee", "name", 3, []),
    "one column of addresses": ("address\nElm Way, Leeds, UK\nOak Lane, Ghent, BE", "address", 2, []),
    "a title": ("People\nname, age\nAnn, 31\nBo, 42", "name|age", 2, []),
    "units": ("name,mass\n,kg\nAlder,12\nBirch,3", "name|mass", 2, [2]),
    "units in brackets": ("time\n(s)\n1\n2", "time", 2, [2]),
    "a first record with a word": ("name,mass\nElm,tbc\nAlder,12\nBirch,3", "name|mass", 3, []),
    "groups": ("Details,,Values\nname,town,qty\na,x,1\nb,y,2", "name|town|qty", 2, []),
    "groups with like columns": (",Q1,,Q2,\nname,in,out,in,out\na,1,2,3,4", "name|Q1 in|Q1 out|Q2 in|Q2 out", 1, []),
    "a second table": (STACKED, "name|qty", 2, [5, 6]),
    "a total, a title and a table": ("a,b\nx,1\nTotal,1\n\nTowns\nc,d\ny,2", "a|b", 1, [3, 5, 6, 7]),
    "values below words": ("a,b\nx,y\n\nc,d\nz,2\nw,3", "a|b", 1, [4, 5, 6]),
    "groups of records": ("name,qty\na,1\n\nb,n/a\nc,2", "name|qty", 3, []),
    "the header again": ("name,qty\na,1\n\nname,qty\nb,2", "name|qty", 2, [4]),
    "a Markdown fence": ("```csv\nname,qty\na,1\n```\n", "name|qty", 1, []),
}


@pytest.mark.parametrize("case", GUESSED)
def test_the_edges_are_found(read, case):
    content, header, records, bad_rows = GUESSED[case]
    rows, faults = read(content)
    assert (rows[0], len(rows) - 1, faults) == (header, records, bad_rows)


OVERRULED = [
    ("a,b\nc,d", {"header_row": 0}, ["Column 1|Column 2", "a|b", "c|d"]),
    ("size,10\ns,12\nm,14", {"header_row": 1}, ["size|10", "s|12", "m|14"]),
    ("name,mass\n,kg\nElm,1\nAsh,2", {"header_row": 1}, ["name|mass", "|kg", "Elm|1", "Ash|2"]),
    ("a;b;c\nx,y\n1,2", {"header_row": 2}, ["x|y", "1|2"]),
    (STACKED, {"header_row": 5}, ["city|zone", "Leeds|N"]),
    (STACKED, {"last_row": 3}, ["name|qty", "a|1", "b|2"]),
    ("name,qty\na,1\nTotal,1", {"last_row": 3}, ["name|qty", "a|1", "Total|1"]),
    ("a:b\n1:2", {"delimiter": ":"}, ["a|b", "1|2"]),
    ("a,b\nc,d", {"delimiter": "none"}, ["a,b", "c,d"]),
    ("a;b c\nd;e f", {"delimiter": ";", "sources": {"a.csv": {"delimiter": "space"}}}, ["a;b|c", "d;e|f"]),
    ("name\nŁódź".encode("cp1250"), {"encoding": "cp1250"}, ["name", "Łódź"]),
    ("name\nŁódź", {"encoding": "cp1250"}, ["name", "Łódź"]),
    ("name\nÃ©".encode("cp1252"), {"sources": {"a.csv": {"encoding": "cp1252"}}}, ["name", "Ã©"]),
]


@pytest.mark.parametrize(("content", "given", "expected"), OVERRULED)
def test_a_guess_is_overruled(read, content, given, expected):
    assert read(content, **given) == (expected, [])


@pytest.mark.parametrize(
    ("content", "given", "cause"),
    [
        (STACKED, {"header_row": 4}, "a.csv has no header in row 4"),
        (STACKED, {"header_row": 40}, "a.csv has no header in row 40"),
        (STACKED, {"sources": {"b.csv": {}}}, "There is no 'b.csv'"),
        (STACKED, {"types": {"qyt": "text"}}, "There is no column 'qyt'"),
        (b"name,note\nCaf\xe9,fine\nTea,odd \x9d byte\n", {}, "a.csv, line 3: "),
        (b"name,note\nCaf\xe9,fine\nTea,odd \x9d byte\n", {"encoding": "cp1252"}, "a.csv, line 3: "),
    ],
)
def test_a_refusal_names_the_place(read, content, given, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        read(content, **given)


def test_an_index_with_no_name_needs_no_note(contents):
    assert contents(",name,qty\n0,Alder,1.0\n1,Birch,\n").tables[0].notes == []


@pytest.mark.parametrize(
    ("content", "cell"),
    [
        ('name\tnote\nPipe\t"Big" box\nTube\tplain', '"Big" box'),
        ('name\tnote\nPipe\t"open\nTube\tplain', '"open'),
        ('name\tnote\nPipe\t"two\nlines"\nTube\tplain', "two\nlines"),
        ('name,note\nPipe,"Big" box\nTube,"plain"', '"Big" box'),
        ('name,note\nPipe,"a,""Big"" box"\nTube,plain', 'a,"Big" box'),
    ],
)
def test_a_quote_that_encloses_no_cell_stays(read, content, cell):
    assert read(content) == (["name|note", f"Pipe|{cell}", "Tube|plain"], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_short_texts_are_read_in_each_usual_encoding(read, encoding):
    words = ["Zoë", "Größe", "1\xa0234\xa0€", "São João", "it\u2019s", "25°C", "5 €", "½", "Tromsø", "¿Qué?", "plain"]
    words += ["José", "één", "5 \xd7 3", "Tártaro", "Þór", "$% #!", "“Été”"]
    for word in words:
        assert read(f"name;qty\r\n{word};12\r\n".encode(encoding))[0] == ["name|qty", f"{word}|12"]


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        *(("Новгород", each) for each in ("cp1251", "koi8_r", "cp866")),
        ("Βόλος", "cp1253"),
        ("ירושלים", "cp1255"),
        ("القاهرة", "cp1256"),
        ("東京タワー", "cp932"),
        ("北京", "gbk"),
        ("高雄市", "big5"),
        ("서울", "cp949"),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 1000])
def test_another_script_is_refused_until_its_encoding_is_named(read, word, encoding, plain_rows):
    content = ("town,qty\n" + "Leeds,1\n" * plain_rows + f"{word},2\n").encode(encoding)
    with pytest.raises(InvalidArgumentError, match=f"line {plain_rows + 2}: .* name its encoding"):
        read(content)
    assert read(content, encoding=encoding)[0][-1] == f"{word}|2"


def test_a_word_that_passes_for_western_is_shown_as_it_was_read(contents):
    [table] = contents("town\n台北\n".encode("big5")).tables
    assert "Windows-1252, which gives '¥x¥_'. If that is wrong, name its encoding." in table.notes[0]


@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_files_that_were_joined_in_two_encodings_are_refused(read, encodings):
    with pytest.raises(InvalidArgumentError, match="name its encoding"):
        read(b"name\n" + b"".join("Hélène Dupont\n".encode(each) for each in encodings))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_unicode_is_read_however_odd_its_text(read, encoding):
    for cell in ["Ã©", "∑x²", "│├─┤", "ÄÖÜ", "a" * 2041 + "😀😁", "上" * 3000, "<meta charset=cp1252>é"]:
        assert read(f"name\n{cell}\n".encode(encoding), encoding="cp1251")[0] == ["name", cell]


def test_an_accent_far_down_decides_the_encoding_and_is_shown(contents):
    [table] = contents(("name\n" + "plain\n" * 30_000 + "Zoë\n").encode("cp1252")).tables
    assert (table.layout.encoding, "Windows-1252, which gives 'Zoë'" in table.notes[0]) == ("cp1252", True)


def sheet_of(fill):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as book:
        fill(book.add_worksheet())
    return stream.getvalue()


def test_merged_cells_give_a_header_and_fill_their_rows(read):
    def fill(sheet):
        sheet.merge_range("B1:B2", "region")
        sheet.merge_range("C1:D1", "Shop")
        sheet.merge_range("B3:B4", "North")
        for row, cells in enumerate([["name", "town"], ["a", "x"], ["b", "y"], ["c", "z"]], start=1):
            sheet.write_row(row, 2, cells)

    assert read(sheet_of(fill), "a.xlsx") == (["region|name|town", "North|a|x", "North|b|y", "|c|z"], [])


def test_the_address_of_a_hyperlink_is_kept_unless_the_cell_shows_it(read, contents):
    def fill(sheet):
        sheet.write_row("B2", ["site", "mail"])
        sheet.write_url("B3", "https://example.com/a?b=1&c#d", string="open")
        sheet.write_formula("B4", '=HYPERLINK("https://example.com/b", "see")', value="see")
        sheet.write_formula("B5", '=HYPERLINK(C3, "go")', value="go")
        sheet.write_url("C3", "mailto:a@example.com", string="a@example.com")

    rows = ["site|mail|site link", "open|a@example.com|https://example.com/a?b=1&c#d", "see||https://example.com/b"]
    assert read(sheet_of(fill), "a.xlsx") == ([*rows, "go||"], [])
    assert "the address of 1 hyperlink" in contents(sheet_of(fill), "a.xlsx").omissions[0]


def test_an_error_and_a_formula_with_no_result_are_not_plainly_empty(contents):
    def fill(sheet):
        sheet.write_column("A1", ["name", "a", "b", "c"])
        sheet.write("B1", "qty")
        sheet.write_formula("B2", "=NA()", value="#N/A")
        sheet.write_formula("B3", "=1+1", value="")

    [batch] = contents(sheet_of(fill), "a.xlsx").tables[0].batches()
    assert [cell.shown if isinstance(cell, Unusable) else cell for cell in batch.columns[1]] == ["#N/A", "=1+1", ""]


def test_a_workbook_may_have_backslashes_in_its_archive(read):
    source = zipfile.ZipFile(io.BytesIO(workbook(A=[["name"], ["a"], ["b"]])))
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            copy.writestr(name.replace("/", "\\"), source.read(name))
    assert read(stream.getvalue(), "a.xlsx") == (["name", "a", "b"], [])
