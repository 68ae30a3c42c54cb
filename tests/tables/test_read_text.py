import csv
import gzip
import unicodedata
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from probot_lib.errors import ProBotError
from probot_lib.tables import delimited
from probot_lib.tables.read import TableReader, read_table

CLEAN = "site,température [°C],n\nVåg,1.5,1\nb c,,2\nd,-0.25,3\ne,1000.0,4\n"
EXPECTED = pd.DataFrame(
    {"site": ["Våg", "b c", "d", "e"], "température [°C]": [1.5, np.nan, -0.25, 1e3], "n": [1, 2, 3, 4]}
)
SEMICOLONS = CLEAN.replace(",", ";")
SAME = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": 'site  "température [°C]" n\n Våg   1.5  1\n"b c"   NA  2 \n d  -0.25  3\n e   1e3  4\n',
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-0.25", '"-0,25"').replace(".0", ""),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "title": "Lakes of the north, 2020\n\n" + CLEAN,
    "title over semicolons": "Lakes, 2020\n" + SEMICOLONS.replace(".", ","),
    "padded title": "Lakes,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "comments": "# one, two, three\n#x\n" + CLEAN.replace("d,", "# a, b, c\n#d\nd,") + "# end",
    "long preamble": "# note\n" * 500 + CLEAN,
    "quote in a comment": CLEAN.replace("d,", '# a,"b\nd,'),
    "header in a comment": "# made today\n# " + CLEAN,
    "empty rows": CLEAN.replace("d,", "\n  \n,,\nd,") + ",,\n\n",
    "rule": CLEAN.replace("Våg", "---,---,---\nVåg"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows": CLEAN.replace("\n", ",\n").replace("n,\n", "n\n"),
    "trailing separator on header": CLEAN.replace("n\n", "n,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "space before a quote": CLEAN.replace(",1.5", ', "1.5"'),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    **{
        f"gap {gap}": CLEAN.replace(",,", f",{gap},")
        for gap in ["NA", "n/a", "NaN", "null", "#N/A", "-", "?", "."]
    },
}


@pytest.mark.parametrize("form", SAME)
def test_messy_form_reads_as_the_clean_one(saved, form):
    assert_frame_equal(read_table(saved(SAME[form])), EXPECTED)


@pytest.mark.parametrize("name", ["a.TSV.GZ", "it's [1]*.csv.gz", 'a "b" {c}?%41.csv.gz'])
def test_gzip_and_odd_paths(saved, name):
    saved(gzip.compress(b"other\n1\n"), "it's 1.csv.gz")
    assert_frame_equal(read_table(saved(gzip.compress(CLEAN.encode()), name)), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            CLEAN.replace("-0.25", "about 3"),
            r"Line 4 has 'about 3' in column 'température \[°C\]'.*leave the cell",
        ),
        ("# c\n\na,b\n1,2\n\n3,<0.1\n4,5\n", "Line 6 has '<0.1'"),
        ('a,b\n"x\ny",2\nz,#DIV/0!\nw,3\n', "Line 4 has '#DIV/0!'"),
        ("a,b\nND,1\nND,2\n0.5,3\n", "Line 2 has 'ND'"),
        ("a,b\n5%,1\n6%,2\n", "Line 2 has '5%'"),
        ("a,b\n1,2\nSource: us\n", "Line 3, which starts with 'Source"),
        ("a,b\nkg,m\n1,2\n3,4\n", "Line 2 has 'kg'.*units"),
        ('a,b\n"1,234",1\n"12,500",2\n', "Line 2 has '1,234'.*decimals or thousands"),
        ("a;b\n1.234;1,5\n12.500;2,5\n", "Line 2 has '1.234'.*decimals or thousands"),
        ('a,b\n"1,234.5",1\n"2,234.5",2\n', "Line 2 has '1,234.5'"),
        ("a;b\n1.5;1\n2,5;2\n", "Line 3 has '2,5'.*line 2 has '1.5'"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n9,9,9\n", "Line 3.*2 cells.*3 columns"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", "Line 3.*3 cells.*2 columns"),
        ("a,b\nx,1,2\ny,3,4\nz,5,6\n", "Line 2 looks like data"),
        ("1.5,2.5\n3.5,4.5\n", "Line 1 looks like data"),
        ('a,b\n1,x\n2,"y\n3,z\n4,w\n', "Line 3 has a quote"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "Line 4.*'Total'"),
        ("a,a,b\n1,2,3\n", "2 columns are named 'a'"),
        (CLEAN.encode("latin-1"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("a,b\n", "no rows"),
        ("\n", "empty"),
    ],
)
def test_ambiguous_file_is_refused_with_its_cause(saved, content, message):
    with pytest.raises(ProBotError, match=f"table.csv: .*{message}"):
        read_table(saved(content))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["007", "12"], ["007", "12"]),
        (["9007199254740993", "NA"], [2**53 + 1, None]),
        (["9999999999999999999", "1"], ["9999999999999999999", "1"]),
        (["#12", "#13"], ["#12", "#13"]),
        (["#N/A", "1.5"], [None, 1.5]),
        (["None", "Na", "K", "NA"], ["None", "Na", "K", None]),
        (["A", "Bw", "2"], ["A", "Bw", "2"]),
        (["TRUE", "false"], [True, False]),
        (["-inf", "+1.", ".5E1"], [-np.inf, 1, 5]),
        (["1,234", "2,500"], [1.234, 2.5]),  # the other column shows the decimal mark
    ],
)
def test_what_a_column_holds(saved, cells, values):
    mark = "," if "," in cells[0] else "."
    column = read_table(saved("a;b\n" + "".join(f"{cell};0{mark}5\n" for cell in cells)), ["a"])["a"]
    assert [None if pd.isna(value) else value for value in column] == values


@pytest.mark.parametrize(
    ("name", "values"), [("mass [kg]", [1.5, np.nan]), ("soil", ["Sandy loam", "Silty clay"])]
)
def test_one_column(saved, name, values):
    table = pd.DataFrame({name: values})
    assert_frame_equal(read_table(saved(table.to_csv(index=False))), table)


@pytest.mark.parametrize("delimiter", [" ", ","])
def test_numpy_savetxt(tmp_path, delimiter):
    values = np.random.default_rng(0).normal(size=(5, 2))
    np.savetxt(tmp_path / "a.txt", values, delimiter=delimiter, header=f"x{delimiter}y")
    assert_frame_equal(
        read_table(tmp_path / "a.txt"), pd.DataFrame(values, columns=["x", "y"]), check_exact=True
    )


def test_unnamed_and_numbered_columns(saved):
    assert list(read_table(saved(",a\n0,1.5\n1,2.5\n"))) == ["Unnamed: 0", "a"]
    assert read_table(saved("0,1\n1.5,2\n")).to_dict("list") == {"0": [1.5], "1": [2]}


@pytest.mark.parametrize("above", ["", "Spectra\n", '# "raw" counts, by us, 2020\n'])
def test_wavelengths_as_names(saved, above):
    assert list(read_table(saved(above + "id,412,443\ns1,0.1,0.2\ns2,0.3,0.4\n"))) == ["id", "412", "443"]


def test_only_the_wanted_columns_are_judged(saved):
    path = saved("grade,mass,b\n1,1.5,2\n2,2.5,3\n3a,3.5,4\n")
    assert list(read_table(path, ["b", "mass"])) == ["b", "mass"]
    assert read_table(path, categories=["grade"])["grade"].tolist() == ["1", "2", "3a"]
    with pytest.raises(ProBotError, match="Did you mean 'mass'"):
        read_table(path, ["Mass"])


def test_late_cells_decide_the_type_of_every_batch(saved, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 64)
    text = "a,b\n" + "1,2\n" * 300 + "1.5,02\n"
    reader = TableReader(saved(text))
    batches = list(reader.batches([("a", "auto"), ("b", "auto")]))
    assert len(batches) > 5 and reader.rows == 301
    assert {tuple(batch.schema.types) for batch in batches} == {(pa.float64(), pa.string())}
    with pytest.raises(ProBotError, match="Line 303 has 'x'"):
        read_table(saved(text + "x,1\n"))


@pytest.mark.parametrize("tail", ['1,"y\n2,z\n', '1,"y\n'])
def test_a_bad_quote_far_down_is_refused(saved, tail):
    with pytest.raises(ProBotError, match="Line 302 has a quote"):
        read_table(saved("a,b\n" + "1,x\n" * 300 + tail))


def test_a_cut_gzip_file_is_refused(saved):
    with pytest.raises(ProBotError, match="cut short"):
        read_table(saved(gzip.compress(CLEAN.encode() * 100)[:-12], "a.csv.gz"))


def test_a_table_larger_than_memory_is_refused_before_it_is_parsed(saved, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1000))
    with pytest.raises(ProBotError, match="about 1,00. rows would need .* GB"):
        read_table(saved("a,b\n" + "1,2\n" * 1000 + "ragged\n"))


def test_wrong_paths(saved, tmp_path):
    saved(CLEAN)
    with pytest.raises(ProBotError, match="Did you mean 'table.csv'"):
        read_table(tmp_path / "tabel.csv")
    with pytest.raises(ProBotError, match="is a folder"):
        read_table(tmp_path)


ROWS = st.lists(
    st.tuples(
        st.text('ab ,;\t|"\n#é', max_size=6).map(lambda text: f"x{text}x"),
        st.integers(-(2**63), 2**63 - 1),
        st.floats(allow_nan=True),
    ),
    min_size=1,
    max_size=12,
)


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    ROWS, st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), st.integers(8, 400)
)
def test_whatever_pandas_writes_reads_back_exactly(tmp_path_factory, rows, separator, quoting, block):
    table = pd.DataFrame(rows, columns=["text", "whole", "real"])
    path = tmp_path_factory.getbasetemp() / "round trip.csv"
    table.to_csv(path, sep=separator, quoting=quoting, index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_CHARACTERS", block)
        assert_frame_equal(read_table(path), table, check_exact=True)
