import bz2
import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speakerid.errors import InputError
from speakerid.evaluation.comparison import tables
from speakerid.evaluation.comparison.csvtable import read_csv_tables
from speakerid.evaluation.comparison.tables import read_tables

CLEAN = "+1 1:0.5 3:-2\n-1 2:1e3\n"


def read(folder, content, name="table"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_tables(folder / name)[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean", CLEAN),
        ("windows", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("mac", CLEAN.replace("\n", "\r")),
        ("tabs", CLEAN.replace(" ", "\t")),
        ("padded", f"# a title\n\n  {CLEAN}\n\n"),
        ("from-zero", "1.0 0:0.5 2:-2\n-1.0 1:1000"),
        ("table.bz2", bz2.compress(CLEAN.encode())),
        ("TABLE.GZ", gzip.compress(CLEAN.encode())),
    ],
    ids=lambda value: str(value)[:9],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name, content):
    X, y = read(tmp_path, content, name)
    assert (X.tolist(), y.tolist()) == ([[0.5, 0, -2], [0, 1000, 0]], [1, -1])


@pytest.mark.parametrize(
    "line",
    [
        "Heart data",
        "1;1:2",
        "1 1:2,5",
        "1 2:1 1:1",
        "1 1:nan",
        "1 1:1e99",
        "0.5 1:1",
        "1 2 3",
        "1 99999999999999:1",
    ],
)
def test_a_bad_line_is_named(tmp_path, line):
    with pytest.raises(InputError, match=r"Line 7 .* not a LIBSVM row"):
        read(tmp_path, f"{CLEAN * 3}{line}\n{CLEAN * 2}")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty", "", "no values"),
        ("utf-16", CLEAN.encode("utf-16"), "UTF-8"),
        ("wide", "1 2000000000:1", "limit"),
        ("cut.gz", gzip.compress(CLEAN.encode())[:-9], "Cannot read"),
        ("swelling.bz2", bz2.compress(CLEAN.encode() * 1000), "limit"),
    ],
    ids=lambda value: str(value)[:9],
)
def test_a_file_that_cannot_be_used_says_why(tmp_path, monkeypatch, name, content, cause):
    monkeypatch.setattr(tables, "MAX_CHARACTERS", 1000)
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content, name)


def test_two_files_get_the_same_columns(tmp_path):
    (tmp_path / "a").write_text("1 0:5 1:6")
    (tmp_path / "b").write_text("2 1:7 2:8")
    first, second = read_tables(tmp_path / "a", tmp_path / "b")
    assert (first.X.tolist(), second.X.tolist()) == ([[5, 6, 0]], [[0, 7, 8]])


PIECES = [
    "1",
    "-1",
    "0",
    "2:3",
    "7:",
    ":",
    " ",
    "\n",
    "qid:",
    "#",
    "e9",
    "inf",
    "\0",
    "é",
    "2147483647",
]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.binary(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_file_gives_rows_or_our_own_error(tmp_path_factory, content):
    try:
        X, y = read(tmp_path_factory.getbasetemp(), content)
    except InputError:
        return
    assert len(X) == len(y) > 0
    assert abs(X).max() < float("inf")


def read_csv(folder, *contents):
    paths = [folder / f"{number}.csv" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content.encode())
    return read_csv_tables("kind", *paths)


@pytest.mark.parametrize(
    "content",
    [
        "a,b,kind\n0.5,-2,x\n1.125,1e3,y\n",
        "\ufeffSome kinds\r\n\r\nA;B;Kind\r\n0,5;\u22122;x\r\n;;\r\n1,125;1000;y\r\n",
        "kind\ta\tb\nx\t0.5\t-2\ny\t1.125\t1000",
        ",a,b,kind\n0,0.5,-2,x\n1,1.125,1000,y\n",
        'a, b, kind,\n"0,5", -2, x,\n"1,125", 1000, y,\n',
    ],
)
def test_a_csv_table_reads_the_same_however_it_was_saved(tmp_path, content):
    ((X, y),) = read_csv(tmp_path, content)
    assert (X.tolist(), y.tolist()) == ([[0.5, -2], [1.125, 1000]], ["x", "y"])


def test_a_csv_test_part_is_matched_by_its_headings(tmp_path):
    assert read_csv(tmp_path, "a,b,kind\n1,2,x", "b,kind,a\n4,x,3")[1].X.tolist() == [[3, 4]]
    with pytest.raises(InputError, match="column 'b'"):
        read_csv(tmp_path, "a,b,kind\n1,2,x", "a,kind\n3,x")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,class\n1,x", "no header"),
        ("a,kind\n", "no rows"),
        ("a,a,kind\n1,2,x", "two columns"),
        ("a,kind\n1,x\n,y", "line 3: 'a' is ''"),
        ("a,kind\nred,x", "'red'"),
        ("a,kind\nnan,x", "'nan'"),
        ("a,kind\n1", "the class"),
        ('a,kind\n"1,200",x', "two ways"),
        ("a;kind\n0,5;x\n1.200;y", "line 3: '1.200'"),
    ],
)
def test_a_csv_table_that_cannot_be_used_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_csv(tmp_path, content)
