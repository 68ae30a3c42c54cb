import sys
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from pandas.testing import assert_frame_equal

from probot_lib.errors import ProBotError
from probot_lib.tables.read import read_table

TABLE = pd.DataFrame({"id": [2**40, 2, 3], "flux/u.1": [1.5, np.nan, -2.0], "code": ["007", "012", "100"]})
WRITERS = {
    "parquet": lambda table, path: table.to_parquet(path),
    "feather": lambda table, path: table.to_feather(path),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "fits": lambda table, path: Table({name: column.tolist() for name, column in table.items()}).write(path),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_table(tmp_path, suffix):
    WRITERS[suffix](TABLE, tmp_path / f"a.{suffix}")
    path = (tmp_path / f"a.{suffix}").rename(tmp_path / f"s3: it's [a]*.{suffix.upper()}")
    assert_frame_equal(read_table(path), TABLE)
    assert_frame_equal(read_table(path, ["code", "id"]), TABLE[["code", "id"]])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("share", [0, 0.5, 0.99])
def test_a_cut_file_is_refused(tmp_path, suffix, share):
    path = tmp_path / f"a.{suffix}"
    WRITERS[suffix](pd.concat([TABLE] * 600, ignore_index=True), path)
    whole = path.read_bytes().rstrip(b"\0")
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(ProBotError, match="damaged"):
        read_table(path)


def test_parquet_index_decimals_and_large_integers_with_gaps(tmp_path):
    columns = {"price": [Decimal("1.25"), None], "id": pd.array([2**62 + 1, None])}
    pd.DataFrame(columns, index=["x", "y"]).to_parquet(tmp_path / "a.parquet")
    assert_frame_equal(read_table(tmp_path / "a.parquet"), pd.DataFrame(columns | {"price": [1.25, np.nan]}))


def test_fits_vectors_masks_and_unsigned_integers(tmp_path):
    columns = {
        "flux": np.arange(4, dtype=">f4").reshape(2, 2),
        "count": MaskedColumn([5, 6], mask=[False, True]),
        "id": np.array([2**63 + 1, 0], np.uint64),
        "good": [True, False],
    }
    Table(columns).write(tmp_path / "a.fits.gz")
    table = read_table(tmp_path / "a.fits.gz")
    assert table.fillna(-1).to_dict("list") == {
        "flux_0": [0, 2],
        "flux_1": [1, 3],
        "count": [5, -1],
        "id": [2**63 + 1, 0],
        "good": [True, False],
    }


def test_fits_image_is_no_table(tmp_path):
    fits.writeto(tmp_path / "a.fits", np.zeros((2, 2)))
    with pytest.raises(ProBotError, match="no table"):
        read_table(tmp_path / "a.fits")


def test_sheet_with_title_margins_and_a_typed_note(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("data")
    for row in [["Cruise 7"], [], ["depth", "chl", "n"], [1, 0.5, 1], [2, "NA", 2], [], [3, 0.25, 3]]:
        sheet.append([None, *row])
    book.save(tmp_path / "a.xlsx")
    expected = pd.DataFrame({"depth": [1, 2, 3], "chl": [0.5, np.nan, 0.25], "n": [1, 2, 3]})
    assert_frame_equal(read_table(tmp_path / "a.xlsx"), expected)
    for cell in ["lost", "=C4*2"]:  # a formula that was never computed is no gap
        sheet["C5"] = cell
        book.save(tmp_path / "a.xlsx")
        with pytest.raises(ProBotError, match=f"Line 5 has '{cell[:3]}"):
            read_table(tmp_path / "a.xlsx")


def test_notes_are_passed_over_but_a_second_table_is_refused(tmp_path):
    def workbook(**sheets):
        with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
            for name, table in sheets.items():
                table.to_excel(writer, sheet_name=name, index=False)
        return tmp_path / "a.xlsx"

    assert_frame_equal(read_table(workbook(notes=pd.DataFrame({"Read me": ["Text"] * 9}), data=TABLE)), TABLE)
    with pytest.raises(ProBotError, match="Several sheets hold a table: 'spring', 'autumn'"):
        read_table(workbook(spring=TABLE, autumn=TABLE))


def test_a_missing_extra_is_named(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ProBotError, match="`excel` extra"):
        read_table(saved("", "a.xlsx"))
