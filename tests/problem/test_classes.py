"""Tables whose output names a class."""

import warnings

import numpy as np
import pandas as pd
import pytest

import minwidth as mw

X = pd.DataFrame(np.random.default_rng(0).random((120, 2)), columns=["a", "b"])
CODES = np.digitize(X["a"], [0.5, 0.95])
WORDS = np.array(["setosa", "iris", "virginica"])[CODES]


@pytest.mark.parametrize(
    "y", [WORDS, list(WORDS), pd.Categorical(WORDS, ["virginica", "setosa", "unused", "iris"])]
)
def test_text_becomes_one_hot_columns_in_sorted_order(y):
    table = mw.Target.from_data("d", X, y)
    assert table.classes == ("iris", "setosa", "virginica") and table.d_out == 3
    np.testing.assert_array_equal(table.outputs, WORDS[:, None] == np.array(table.classes))
    assert table.as_classes() is table
    assert table.with_columns(("b", "a")).classes == table.classes


def test_a_file_with_a_text_output_is_a_table_of_classes(cli, write):
    path = write("flowers.csv", X.assign(kind=WORDS).to_csv(index=False).replace(",", ", "))
    assert mw.Target.from_csv(path, y="kind").classes == ("iris", "setosa", "virginica")
    status, _, error = cli("build", path, "--method", "fitted", "-o", "net.safetensors")
    assert status == 2 and "minwidth score --setting classify" in error


def test_a_label_is_far_out_only_when_it_is_used_as_a_number():
    with warnings.catch_warnings(action="error"):
        numbers = mw.Target.from_data("d", X, np.array([2, 10, 999])[CODES])
        table = numbers.as_classes()
    assert numbers.classes == () and table.classes == ("2", "10", "999")
    np.testing.assert_array_equal(table.outputs, np.eye(3)[CODES])
    with pytest.warns(mw.MinwidthWarning, match="999 .* far outside"):
        numbers.require_numbers()


def test_rounded_probabilities_are_classes_too():
    shares = pd.DataFrame({"wet": X["a"], "dry": 1.004 - X["a"]})
    table = mw.Target.from_data("d", X, shares).as_classes()
    assert table.classes == ("wet", "dry")
    np.testing.assert_allclose(table.outputs, shares / 1.004)


@pytest.mark.parametrize(
    ("y", "words"),
    [
        (X["a"], "looks continuous"),
        (np.arange(120), "too many for classes"),
        (["same"] * 120, "the one class 'same'"),
        (pd.Series(WORDS).mask(X.index == 7), "lacks 1 labels, the first in row 7"),
        (X, "neither one-hot nor probabilities"),
        ([*range(119), "broken"], "text or other"),
    ],
)
def test_what_is_no_column_of_labels_is_named(y, words):
    with pytest.raises(mw.InputError, match=words):
        mw.Target.from_data("d", X, y).as_classes()
