import numpy as np
import pandas as pd
import pytest
import torch

import minwidth as mw
from support import BUNDLED, RELU_LIKE, UNSTABLE


def test_every_plugin_shares_a_blueprint_and_meets_franke():
    table = mw.run(BUNDLED, "franke", 5e-2).set_index("activation")
    met = table.loc[RELU_LIKE]
    assert len(met) == 23 and set(met["status"]) == {"ok"}
    assert (met["error"] + 2 * met["error_se"] <= 5e-2).all()
    assert met["blueprint_id"].nunique() == met["relu_error"].nunique() == 1
    assert met["relu_error"].max() <= 0.9 * 5e-2
    assert (met["depth"] == met["emulation_depth"] * met.loc["relu", "depth"]).all()
    assert met["emulation_gain"].nunique() > 4
    assert set(table.loc[["tanh", "sigmoid"], "status"]) == {"unsupported"}


def test_the_same_inputs_give_the_same_rows_in_any_order(table):
    again = mw.run(["elu", "gelu"], ["forrester", "runge"], 1e-2).set_index("case_id")
    before = table.set_index("case_id").loc[again.index]
    pd.testing.assert_frame_equal(again.drop(columns=UNSTABLE), before.drop(columns=UNSTABLE))


def test_a_row_describes_the_network_that_construct_gives(table):
    net, row = mw.construct("runge", "gelu"), table.query("activation == 'gelu'").iloc[0]
    assert row["error"] == pytest.approx(mw.measure(net, "runge").error)
    assert row["max_weight"] == max(abs(t).max() for layer in net.layers() for t in layer)


def test_each_kind_of_trouble_is_a_row_and_the_others_go_on():
    broken = mw.Target("broken", lambda x: np.log(x - 0.5), 1, 1)
    raising = mw.Activation("raising", lambda z: z.no_such_method())
    table = mw.run([raising, "relu"], [broken, "runge"], [1e-2, 1e-14])
    assert table["status"].tolist() == ["failed"] * 5 + ["ok", "failed", "missed"]
    assert ((table["reason"] == "") == (table["status"] == "ok")).all()


def test_a_miss_names_the_rounding_floor():
    row = mw.run("selu", "franke", 3e-2, dtypes="float32").iloc[0]
    assert row["status"] == "missed" and "rounding floor of float32" in row["reason"]


def test_shallow_rows():
    table = mw.run(["gelu", "tanh"], "runge", 1e-2, methods="shallow")
    assert table.groupby("activation")["seed"].nunique().tolist() == [5, 5]
    assert set(table["status"]) == {"ok"} and set(table["depth"]) == {1}
    assert (table["parameters"] == 3 * table["width"] + 1).all()
    assert table["feature_scale"].notna().all()


def trained(activations, target, **options):
    recipe = {"depths": 3, "steps": 150}
    return mw.run(activations, target, 0.1, methods="trained", training=recipe, **options)


def test_trained_rows_respect_the_floor():
    table = trained(["relu", "gelu", "tanh"], "runge", seeds=range(2))
    assert len(table) == 3 * 4 * 2 * 2 and set(table["width"]) == {1, 2, 3, 4}
    floored = table[table["floor"].notna()]
    assert set(zip(floored["activation"], floored["width"], strict=True)) == {
        ("relu", 1),
        ("tanh", 1),
    }
    assert (floored["error"] + 3 * floored["error_se"] >= floored["floor"]).all()
    assert table.query("width == 4")["error"].min() < 0.1
    assert table["collapsed"].any() and (table[table["collapsed"]]["error"] > 0.99).all()


def test_plugins_train_on_identical_draws_whatever_the_other_seeds():
    twin = mw.Activation("twin", torch.nn.GELU)
    first = trained("gelu", "runge", seeds=[0, 1]).query("seed == 1")
    np.testing.assert_allclose(trained(twin, "runge", seeds=1)["error"], first["error"], rtol=1e-3)


def test_a_device_is_used_or_refused():
    if torch.cuda.is_available():
        assert set(trained("prelu", "runge", seeds=0, device="cuda")["device"]) == {"cuda"}
    else:
        with pytest.raises(mw.InputError, match="cannot use the device 'cuda'"):
            trained("prelu", "runge", device="cuda")


def test_training_works_in_inference_mode():
    def errors():
        own = mw.Activation("own", torch.nn.PReLU(), learn=True)
        recipe = {"depths": 2, "widths": 2, "steps": 5}
        return mw.run(["gelu", own], "runge", methods="trained", training=recipe, seeds=0)["error"]

    with torch.inference_mode():
        inside = errors()
    assert inside.tolist() == errors().tolist()


@pytest.mark.parametrize(
    "call",
    [
        lambda: mw.fit("runge", budget=10**12),
        lambda: mw.score("relu", budget=10**12),
        lambda: mw.run("relu", "runge", methods="trained", training={"steps": 10**12}),
    ],
)
def test_a_huge_budget_is_refused(call):
    with pytest.raises(mw.InputError, match="less than or equal to 100000000"):
        call()
