import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import minwidth as mw
from minwidth.runner.sealing import from_json, from_parquet
from minwidth.runner.store import Store
from support import ROOT


def run(folder, names=("relu", "gelu")):
    return mw.run(names, "runge", 0.1, out=folder)


def test_rows_come_back_typed_with_their_provenance(tmp_path):
    table = run(tmp_path)
    for stored in (mw.load_results(tmp_path), pd.read_parquet(tmp_path / "results.parquet")):
        pd.testing.assert_frame_equal(stored, table)
    assert table["depth"].dtype == "Int64"
    assert table[["plugin_version", "torch_version", "cpu", "threads", "time"]].notna().all().all()


def test_folders_load_into_one_table(tmp_path):
    run(tmp_path / "a"), run(tmp_path / "b", "elu")
    assert (
        len(mw.load_results([tmp_path / "a", tmp_path / "b"]))
        == len(mw.load_results(tmp_path))
        == 3
    )


@pytest.fixture(scope="module")
def _stored(tmp_path_factory):
    run(folder := tmp_path_factory.mktemp("stored"))
    return folder


@pytest.fixture
def folder(_stored, tmp_path):
    """Two finished cases, and their table."""
    return shutil.copytree(_stored, tmp_path / "folder")


def case_text(**changes):
    """A case as an older release wrote it, with no seal."""
    (row,) = json.loads(next(ROOT.glob("tests/frozen/results-1/cases/*.json")).read_text())
    return json.dumps([row | changes])


@pytest.mark.parametrize(
    "text",
    [
        *["", '[{"format_ver', "[3]", "[]", '[{"format_version": 1}]', "[" * 100_000],
        *[case_text(depth="x"), case_text(problem_seed=10**20), case_text(novelty=10**30)],
        *[case_text(time="never"), case_text(error=10**400), case_text(**{"\ud800": 1})],
        *[case_text(case_id=[1]), case_text(format_version=3)],
    ],
    ids=range(14),
)
def test_no_case_file_makes_a_folder_unreadable(folder, text):
    (folder / "cases/bad.json").write_text(text)
    (folder / "results.parquet").unlink()
    with pytest.warns(mw.MinwidthWarning, match=r"bad\.json.*left out") as said:
        assert len(Store(folder).open()) == 2
    Store(folder).consolidate()
    assert len(said) == 1 and len(pd.read_parquet(folder / "results.parquet")) == 2


def test_a_changed_case_is_named_and_the_tables_row_stands(folder):
    before = mw.load_results(folder)
    case = next(path for path in folder.glob("cases/*.json") if b'"gelu"' in path.read_bytes())
    case.write_bytes(case.read_bytes() + b"\r\n")
    assert from_json(case.read_bytes())[0]["activation"] == "gelu"
    case.write_bytes(case.read_bytes().replace(b'"gelu"', b'"gelt"'))
    with pytest.warns(mw.MinwidthWarning, match=f"{case.name} is damaged.*checksum"):
        pd.testing.assert_frame_equal(mw.load_results(folder), before)


def test_every_flipped_bit_in_a_case_is_caught(folder):
    content = next(folder.glob("cases/*.json")).read_bytes()
    for bit in range(8 * len(content)):
        flipped = bytearray(content)
        flipped[bit // 8] ^= 1 << bit % 8
        with pytest.raises(ValueError):
            from_json(bytes(flipped))


def test_the_table_is_written_again_only_if_it_lacks_a_case(folder):
    def after_a_run():
        store = Store(folder)
        store.open(), store.consolidate()
        return table.stat().st_ino, pd.read_parquet(table)["activation"].tolist()

    table = folder / "results.parquet"
    assert (table.stat().st_ino, ["relu", "gelu"]) == after_a_run()
    redone = pd.read_parquet(table)["case_id"][0]
    later = case_text(case_id=redone, time="2200-01-01T00:00:00.000000+00:00")
    (folder / "cases/killed.json").write_text(later)
    assert after_a_run()[1] == ["gelu", "elu"]


def test_a_damaged_table_is_set_aside_and_made_again(tmp_path):
    run(tmp_path)
    (tmp_path / "results.parquet").write_bytes(b"PAR1")
    with pytest.warns(mw.MinwidthWarning, match=r"results\.parquet"):
        run(tmp_path)
    assert len(pd.read_parquet(tmp_path / "results.parquet")) == 2
    assert [path.read_bytes() for path in tmp_path.glob("*damaged*")] == [b"PAR1"]


@pytest.mark.parametrize("error", [OSError(errno.ESTALE, "Stale file handle"), MemoryError()])
@pytest.mark.parametrize("suffix", [".parquet", ".json"])
def test_a_passing_read_error_costs_no_file(folder, monkeypatch, error, suffix):
    def failing(path, read=Path.read_bytes):
        if path.suffix == suffix:
            raise error
        return read(path)

    before, store = mw.load_results(folder), Store(folder)
    store.open()
    store.add(json.loads(case_text()))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", failing)
        with pytest.warns(mw.MinwidthWarning, match="cannot read"):
            store.consolidate()
        with pytest.raises(mw.InputError, match="cannot read"):
            run(folder)
    pd.testing.assert_frame_equal(pd.read_parquet(folder / "results.parquet"), before)
    assert not list(folder.glob("*damaged*")) and len(mw.load_results(folder)) == 3


def test_a_failed_case_replaces_no_finished_one(tmp_path):
    first = run(tmp_path, mw.Activation("mine", lambda z: z.relu()))
    assert run(tmp_path, mw.Activation("mine", lambda z: z.rleu()))["status"].item() == "failed"
    pd.testing.assert_frame_equal(mw.load_results(tmp_path), first)


def test_a_newer_table_is_named_and_never_replaced(folder):
    path = folder / "results.parquet"
    pd.read_parquet(path).assign(format_version=2).to_parquet(path)
    with pytest.warns(mw.MinwidthWarning, match="upgrade"):
        assert len(mw.load_results(folder)) == 2
    with pytest.raises(mw.InputError, match="upgrade"):
        run(folder)
    assert set(pd.read_parquet(path)["format_version"]) == {2}


def test_the_frozen_sample_of_a_sealed_case_opens():
    table = mw.load_results(ROOT / "tests/frozen/results-1-sealed")
    assert table[["activation", "status"]].to_numpy().tolist() == [["gelu", "ok"]]
    assert not table.columns.str.contains("seal").any()


def test_the_frozen_sample_of_format_1_opens_whole():
    folder = ROOT / "tests/frozen/results-1"
    stored, table = pd.read_parquet(folder / "results.parquet"), mw.load_results(folder)
    pd.testing.assert_frame_equal(table.loc[: len(stored) - 1, stored.columns], stored)
    (case,) = json.loads(next(folder.glob("cases/*.json")).read_text())
    assert table.iloc[-1]["error"] == case["error"]
    assert set(table["method"]) == {"constructed", "shallow", "trained", "unbounded"}


@pytest.mark.parametrize("folder", ["tests/frozen/results-1", "results/full"])
def test_columns_may_be_missing_or_unknown_and_no_file_is_touched(tmp_path, folder):
    shutil.copytree(ROOT / folder, tmp_path, dirs_exist_ok=True)
    path = tmp_path / "results.parquet"
    stored = pd.read_parquet(path).drop(columns="gap_width").assign(novelty=1.5)
    stored.to_parquet(path)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    table = mw.load_results(tmp_path)[: len(stored)]
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == before
    assert table["gap_width"].isna().all()
    pd.testing.assert_frame_equal(table[stored.columns], stored)
    mw.run("relu", "runge", 0.123, out=tmp_path)
    assert pd.read_parquet(path)["novelty"].count() == len(stored)
    assert not list(tmp_path.glob("*damaged*"))


def test_a_case_in_two_folders_counts_once(tmp_path):
    first, second = run(tmp_path / "a"), run(tmp_path / "b", ["gelu", "elu"])
    assert sorted(mw.load_results(tmp_path)["activation"]) == ["elu", "gelu", "relu"]
    thrice = pd.concat([first.assign(error=9.0), first.assign(error=9.0), second])
    assert mw.compare(thrice, "error").loc["gelu"].item() == second["error"][0]
    published = mw.load_results([ROOT / "results/full", ROOT / "results/shallow"])
    assert not published.duplicated(["case_id", "key"]).any()


def test_no_flipped_bit_loads_as_changed_data(tmp_path):
    table, caught = run(tmp_path), 0
    content = (tmp_path / "results.parquet").read_bytes()
    for bit in np.random.default_rng(0).integers(8 * len(content), size=400):
        flipped = bytearray(content)
        flipped[bit // 8] ^= 1 << bit % 8
        try:
            found = from_parquet(bytes(flipped))
        except (ValueError, OSError):
            caught += 1
        else:
            pd.testing.assert_frame_equal(found, table)
    assert caught > 390


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda t: t.assign(options='{"depth": '), "no JSON object"),
        (lambda t: t.drop(columns="digits"), "lack their digits"),
        (lambda t: t.assign(digits=1e6), "1e\\+06 digits"),
        (lambda t: t.assign(digits=1e6, error=None), "1e\\+06 digits"),
        (lambda t: t.assign(digits=t["digits"] + 0.5), "digits for the error"),
    ],
)
def test_values_that_no_run_writes_are_named_as_damage(tmp_path, damage, words):
    mw.score("relu", problems=2, out=tmp_path)
    rows = mw.load_results(tmp_path)
    damage(rows).to_parquet(tmp_path / "results.parquet")
    with pytest.warns(mw.MinwidthWarning, match=rf"results\.parquet is damaged.*{words}"):
        pd.testing.assert_frame_equal(mw.load_results(tmp_path), rows)
    with pytest.raises(mw.InputError, match=words):
        mw.scoreboard(damage(rows))
