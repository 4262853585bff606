"""Files as people save them, and the choice of their columns."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest

import minwidth as mw
from minwidth.problem import csv

TABLE = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (60, 3)), columns=["a", "b c", "flow"])
TEXT = TABLE.to_csv(index=False, lineterminator="\n")
ROWS = TEXT.partition("\n")[2]
STEPPED = "rpm,flow\n" + "".join(f"{1000 + 50 * i},{10 + i},{i:02}\n" for i in range(60))


def saved_by_numpy(header, delimiter=" "):
    np.savetxt(text := io.StringIO(), TABLE, header=header, delimiter=delimiter)
    return text.getvalue()


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (TEXT.replace(",", ";"), None),
        (TEXT.replace(",", "\t"), None),
        (TEXT.replace(",", ", "), None),
        ("\ufeff" + TEXT.replace("\n", "\r\n"), None),
        ("\n" + TEXT.replace("\n", "\n\n", 3) + ",,\n,,\n", None),
        (TEXT.replace("\n", ",\n"), None),
        (TABLE.to_csv(), None),
        (pd.read_csv(io.StringIO(TABLE.to_csv()), dtype=str).to_csv(index=False), None),
        ("Runs of May\n" + TEXT, None),
        ("Runs of May,,\n" + TEXT, None),
        ("# a simulator\n# version 2, beta\n" + TEXT, None),
        ('  a   "b c"   flow\n' + ROWS.replace(",", "   "), None),
        (saved_by_numpy("made in May by us\na b flow"), ("a", "b")),
        (saved_by_numpy("a,b c,flow", ","), None),
        ("400,410,flow\n" + ROWS, ("400", "410")),
        ("x\tf(x,y,z,t)\tflow\n" + ROWS.replace(",", "\t"), ("x", "f(x,y,z,t)")),
        ('"a\n(m)","b\n(s)",flow\n' + ROWS, ("a\n(m)", "b\n(s)")),
    ],
    ids=range(17),
)
def test_a_file_as_people_save_it_gives_the_same_rows(write, text, columns):
    with warnings.catch_warnings(action="error", category=mw.MinwidthWarning):
        found = mw.Target.from_csv(write("runs.dat", text), y="flow")
    assert found.columns == (columns or ("a", "b c"))
    np.testing.assert_array_equal(np.hstack([found.inputs, found.outputs]), TABLE)


@pytest.mark.parametrize("name", ["note", "a|b"])
@pytest.mark.parametrize(("separator", "mark"), [(",", "|"), (",", ";"), (",", "\t"), (";", ",")])
def test_a_mark_in_a_column_of_text_is_no_separator(write, separator, mark, name):
    name = name.replace("|", mark)
    lines = TEXT.replace(",", separator).splitlines()
    lines = [f"{name}{separator}{lines[0]}", *(f"p{mark}q{separator}{line}" for line in lines[1:])]
    cells = csv.read_cells(write("notes.csv", "\n".join(lines)))
    assert list(cells) == [name, *TABLE] and set(cells[name]) == {f"p{mark}q"}
    assert cells["flow"].astype(float).tolist() == TABLE["flow"].tolist()


WRONG = {
    "decimal point": TEXT.replace(",", ";").replace(".", ","),
    "row 2 has 3 cells, and there are 2": STEPPED,
    "row 62 has 4 cells": TEXT + "1,2,3,4\n" + ROWS,
    "row 63 has 2 cells": TEXT.replace(",", "    ").replace("b c", "b") + "1  2  3\n1     3\n",
    "column 'a', the first in row 62": TEXT + "#N/A,2,3\n",
    "quote in row 3 runs on": 'a,note,flow\n1,steel,2\n3,",4\n5,",6\n',
    "column 1 has no name": TABLE.set_axis(range(300, 900, 10)).to_csv(),
    "2 columns named 'flow'": "a,flow,flow\n" + ROWS,
    "'m' in row 2": "a,b,flow\nm,s,kg\n" + ROWS,
    "'north' in row 2.*leave the column out": TABLE.assign(site="north").to_csv(index=False),
    "'failed' in row 62": TEXT + "1,2,failed\n",
    "quote in row 62 is not closed": TEXT + '"1,2,3\n' + ROWS,
    "more than 1,000 columns": ",".join(map("c{}".format, range(10**5))) + "\n" + "1," * 10**5,
    "is empty": "",
    "no rows below": "a,b,flow\n",
    "the nearest are: Flow": TEXT.replace("flow", "Flow"),
}


@pytest.mark.parametrize("words", WRONG)
def test_what_is_wrong_with_a_file_is_named(write, words):
    with pytest.raises(mw.InputError, match=words):
        mw.Target.from_csv(write("runs.csv", WRONG[words]), y="flow")


@pytest.mark.parametrize("first", ["1.5,nan,3", "nan,nan,nan", "0,1,2", "1,2,setosa"])
def test_a_first_row_with_numbers_is_not_taken_for_names(write, first):
    with pytest.raises(mw.InputError, match="Add a row of names"):
        mw.Target.from_csv(write("runs.csv", f"{first}\n{ROWS}"))


def test_leading_zeros_cost_no_digits(write):
    path = write("runs.csv", TEXT + "0.000000000000000000001234,00000000000000000000012.5,1\n")
    assert mw.Target.from_csv(path, y="flow").inputs[-1].tolist() == [1.234e-21, 12.5]


def test_no_damaged_line_is_passed_over_in_silence(write):
    rng, lines = np.random.default_rng(0), TEXT.splitlines()
    for damage in ["1,2,3,4", "1,2", "# 1,2,3", "a,b,c,d", "1;2;3", "note"] * 2:
        place = rng.integers(1, len(lines) + 1)
        path = write("runs.csv", "\n".join([*lines[:place], damage, *lines[place:]]))
        with pytest.raises(mw.InputError):
            mw.Target.from_csv(path, y="flow")


def test_a_path_is_no_pattern(write):
    write("run1.csv", "p,q\n1,2\n")
    assert mw.Target.from_csv(write("run[1].csv", TEXT), y="flow").name == "run[1]"


def test_a_file_past_the_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr(csv, "MOST_BYTES", len(TEXT) - 1)
    with pytest.raises(mw.InputError, match="read it with pandas"):
        mw.fit(write("runs.txt", TEXT))


def test_columns_are_chosen_and_left_out(cli, write):
    path = write("runs.csv", TABLE.assign(remark="fine, so far").to_csv(index=False))
    with pytest.warns(mw.MinwidthWarning, match="the last column, 'flow'"):
        rest = mw.Target.from_csv(path, ignore="remark")
    chosen = mw.Target.from_csv(path, x=["flow", "a"], y="b c")
    assert (rest.name, rest.columns) == ("runs[flow without remark]", ("a", "b c"))
    assert chosen.name == "runs[b c from flow,a]"
    np.testing.assert_allclose(
        np.hstack([chosen.inputs, chosen.outputs]), TABLE[["flow", "a", "b c"]]
    )

    build = "build", path, "--y", "flow", "--depth", 1, "--budget", 9, "-o", "net.safetensors"
    assert "in order: b c, a" in cli(*build, "--x", "b c", "--x", "a")[1]
    assert "in order: a\n" in cli(*build, "--ignore", "b c", "--ignore", "remark")[1]
    assert "guarantee needs a function" in cli(*build, "--x", "a", "--guaranteed")[2]
    status, _, error = cli(*build, "--x", "flow")
    assert status == 2 and "more than one of --x, --y and --ignore" in error
