import pytest
import torch
from torch import nn

import minwidth as mw
from support import RELU_LIKE, relative_error, uniform


@pytest.mark.parametrize("name", ["running_max", "running_product", "centring"])
def test_a_relu_network_loads_into_torch_rnn_modules(name):
    target = mw.targets()[name]
    net, x = mw.construct(target, tolerance=0.3), uniform(target, 2000)
    *cells, output = net.cells()
    h = torch.tensor(x)
    for state in cells:
        hidden, inputs = state["weight_ih_l0"].shape
        both = "weight_ih_l0_reverse" in state
        rnn = nn.RNN(inputs, hidden, nonlinearity="relu", batch_first=True, bidirectional=both)
        rnn.double().requires_grad_(False).load_state_dict(state)
        h, _ = rnn(h)
        assert h.shape[-1] == 2
    y = h @ output["weight"].T + output["bias"]
    torch.testing.assert_close(y, net(x), atol=1e-6, rtol=0)
    assert relative_error(y.numpy(), target(x)) < 0.3


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [("running_max", 5e-2), ("tanh_filter", 5e-2), ("reversal", 5e-2), ("running_product", 0.2)],
)
def test_the_tolerances_that_are_promised(name, tolerance):
    target = mw.targets()[name]
    net, x = mw.construct(target, tolerance=tolerance), uniform(target, 8000)
    assert net.width == 2
    assert relative_error(net(x).numpy(), target(x)) < tolerance


@pytest.mark.parametrize(("target", "kind"), [("running_max", "rnn"), ("centring", "brnn")])
def test_every_plugin_with_an_emulation_gets_both_kinds(target, kind):
    table = mw.run(RELU_LIKE, target, 0.6)
    assert set(table["status"]) == {"ok"}, table.query("status != 'ok'")["reason"].tolist()
    assert set(table["architecture"]) == {kind}


def test_a_function_that_is_never_near_0_cannot_be_a_cell():
    row = mw.run(mw.Activation("lifted", lambda z: z.clamp(1, 2)), "running_max", 0.3)
    assert row["status"].item() == "unsupported"
    assert "identity" in row["reason"].item()


def test_a_longer_sequence_is_refused():
    with pytest.raises(mw.InputError, match=r"\(n, 3, 1\)"):
        mw.construct("running_max", tolerance=0.3)(torch.zeros(2, 4, 1))
