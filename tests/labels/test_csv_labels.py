"""CSV points as spreadsheets and people save them."""

import pytest
import rasterio

from changekit.labels.pixels import read_labels
from changekit.support.grid import Grid
from tests.helpers import CRS, TRANSFORM, refused, warned

pytestmark = pytest.mark.filterwarnings("error::changekit.errors.ChangekitWarning")

GRID = Grid((30, 40), TRANSFORM, rasterio.CRS.from_string(CRS))
CLEAN = "x,y,class\n500015.5,4999975,no change\n500305,4999795.25,brûlé\n"
DEGREES = "15.000197,45.153252,no change\n15.00388,45.151634,brûlé\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")

SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "letter case": CLEAN.replace("x,y,class", "X (m),Y (m),CLASS").replace("no ch", "No Ch"),
    "title and empty rows": "x and y of sites;;\n;;\n" + SEMICOLONS.replace("\n", "\n;;\n\n"),
    "header repeated": CLEAN + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "thousands": 'x,y,class\n"500,015","4,999,975",no change\n"500,305","4,999,795.25",brûlé',
    "points as thousands": "x;y;class\n500.015;4.999.975;0\n500.305;4.999.795,25;brûlé",
    "longitude and latitude": "Longitude,Latitude,label\n" + DEGREES,
    "degrees as x and y": "x,y,class\n" + DEGREES,
    "rows and columns": "row,col,class\n2,1,no change\n20,30,brûlé",
}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    labels = read_labels(tmp_path / "a.csv", GRID)
    return labels.rows.tolist(), labels.columns.tolist(), labels.classes.tolist(), labels.names


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_labels(tmp_path, form):
    assert read(tmp_path, SAME[form]) == ([2, 20], [1, 30], [0, 1], {0: "unchanged", 1: "brûlé"})


@pytest.mark.parametrize(
    ("text", "code", "values"),
    [
        ("", "table-no-coordinates", {}),
        (DEGREES, "table-no-coordinates", {}),
        ("x,y,class\n", "labels-no-features", {}),
        ("x,y\n1,2\n", "layer-has-no-fields", {}),
        ("x,y,class,class\n1,2,0,1\n", "table-column-twice", {"column": "class"}),
        (CLEAN.replace(".", ","), "table-extra-cells", {"line": 2}),
        (CLEAN.replace("500305", "c. 5"), "table-bad-coordinate", {"number": 3, "cell": "c. 5"}),
        (CLEAN.replace("no change", '"no change'), "table-quotes", {"line": 2}),
        (CLEAN.replace("x,y", "y,x"), "layer-outside-image", {}),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(tmp_path, text, code, values):
    with refused(code, **values) as refusal:
        read(tmp_path, text)
    assert refusal.value.notice.subject.endswith("a.csv")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_refused(tmp_path, encoding):
    with refused("table-not-utf8"):
        read(tmp_path, CLEAN, encoding)


@pytest.mark.parametrize(
    ("row", "cause"),
    [(",,0", "no-geometry"), ("500015,4999900,", "no-class"), ("9,9,0", "outside")],
)
def test_a_row_left_out_is_named_by_its_line(tmp_path, row, cause):
    with warned("labels-skipped") as said:
        assert read(tmp_path, f"Title\n{CLEAN}\n{row}\n") == read(tmp_path, CLEAN)
    assert said[0].values["features"] == "line 6"
    assert said[0].values["reason"].code == f"skipped-{cause}"
