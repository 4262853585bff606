import numpy as np
import pytest

import minwidth as mw
from minwidth.paper.construction.design import Design
from minwidth.paper.construction.planning.choice import choose_layout
from minwidth.problem.arrays import Stream
from minwidth.problem.task import Task
from support import relative_error, uniform


def with_wide_gaps(name, p=2):
    task = Task(mw.targets()[name], 0.2, p)
    return Design(task, choose_layout(task).build(0.15, gap_share=0.1), points=1024)


@pytest.mark.parametrize(("name", "p"), [("figure_eight", 2), ("franke", 1), ("complex_square", 3)])
def test_error_and_sup_error_match_brute_force(name, p):
    net, target = with_wide_gaps(name, p).relu, mw.targets()[name]
    x = uniform(target, 2_000_000)
    found, wanted, measured = net(x).numpy(), target(x), mw.measure(net, target)
    assert measured.error == pytest.approx(relative_error(found, wanted, p), rel=0.02)
    assert measured.sup_error == pytest.approx(np.abs(found - wanted).max(), rel=0.05)
    point = measured.sup_point[None]
    assert np.abs(net(point).numpy() - target(point)).max() == pytest.approx(measured.sup_error)


def test_the_standard_error_is_the_scatter_between_seeds():
    net = with_wide_gaps("franke").relu
    runs = [mw.measure(net, "franke", seed=seed) for seed in range(12)]
    ratio = np.std([m.error for m in runs], ddof=1) / np.mean([m.error_se for m in runs])
    assert 0.5 < ratio < 2


def test_gaps_that_random_points_miss_are_searched():
    target = mw.crossing_target(1, 2)
    net, x = mw.construct(target, tolerance=3e-3), uniform(target, 4096)
    assert np.abs(net(x).numpy() - target(x)).max() < 0.1
    assert mw.measure(net, target).sup_error > 0.5


def test_reported_points_play_no_part_in_the_choices():
    design = with_wide_gaps("franke")
    assert not np.isin(design.meter(Stream.REPORT).inputs, design.choosing_meter.inputs).any()
