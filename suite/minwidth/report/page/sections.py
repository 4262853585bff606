"""What the page says, in order: the study, the scores, costs, conversions, methods and rows."""

import math
from collections.abc import Iterator

import pandas as pd

from minwidth.report.page import answer, charts
from minwidth.report.page.beside import COST_NUMBERS, Beside, Costs, Ladder, Study
from minwidth.report.page.conversions import conversion_section
from minwidth.report.page.grids import Grid, columns_of, heat_grid
from minwidth.report.page.ladders import ladder_section
from minwidth.report.page.opening import confirmed
from minwidth.report.page.overview import overview_grid, overview_lines
from minwidth.report.page.scores import Score, board_columns
from minwidth.report.page.section import Section
from minwidth.report.tables.comparison import Comparison
from minwidth.report.tables.headlines import Headline, headlines
from minwidth.report.tables.history import what_changed
from minwidth.report.tables.phrases import LEADS
from minwidth.report.tables.scores import measured, scale_of, tally
from minwidth.report.tables.studies import notes_on
from minwidth.report.tables.summary import has_fixed_depth, is_sweep, problems

#: The columns that "All rows" shows, of those that have a value.
_SHOWN = [
    *["activation", "target", "method", "tolerance", "p", "dtype", "seed", "init", "status"],
    *["error", "error_se", "sup_error", "width", "depth", "emulation_gain", "forward_ns", "reason"],
]
#: The metrics that get a table of activations by tasks, after the method's own.
_HEAT = ["emulation_slack", "emulation_gain", "depth", "error", "forward_ns"]
_EMULATION = (
    "An emulation is a chain of single neurons that stands in for one ReLU. Its kind is how it "
    "does so, its gain is its largest weight, and its slack is how far from ReLU it may be while "
    "the task is still met."
)
_CELLS = (
    "A cell is the median over the seeds. With enough seeds, its 95% interval follows in brackets. "
    "Blue is the best of a task (for gain, of its kind). The more orange, the worse."
)
_NOT_CONFIRMED = (
    "These leads rank many activations on few problems, so the highest are partly luck. For a "
    "setting's winner, quote the study."
)
_DELTA = (
    "Delta is the lead over the baseline on the same problems. Intervals are 95%, widened so "
    "that on average at most 5% of the verdicts better and worse are false. Leading marks the "
    "best and those that are tied with it."
)
_ORIGINS = (
    "Where the problems are cut from a few recordings, origins_low and origins_high are the "
    "interval of delta for other recordings like these, and decide the verdict. The download also "
    "has delta_low and delta_high, which hold for these recordings alone."
)
_THRESHOLD = (
    "The dashed line is the minimum width. A black bar is a floor: the least error of any narrower "
    "network, for the activations that it binds. A function that changes direction, such as GELU, "
    "is not bound by a floor for monotone ones. An estimated floor rests on a search, so the true "
    "one may be lower."
)
_HISTORY = (
    "Each time is from asv, as a multiple of a fixed reference workload that ran in turns with it. "
    "A run with no such ratio, as on a busy machine, is in a view in seconds, which shows the "
    "machine's load as much as the code. A bar is asv's 99% interval, where a run has one."
)


def sections_of(
    table: pd.DataFrame,
    scores: list[Score],
    beside: Beside,
    history: pd.DataFrame | None,
) -> Iterator[Section]:
    """Some may have neither a figure nor a table, and the page leaves those out."""
    is_scored = table["problem_set"].notna()
    if beside.study:
        yield _study(beside.study)
    yield from _ladders(beside)
    if shown := [score for score in scores if score.role != "further"]:
        yield from _scores(shown, table[is_scored], beside)
    further = [score for score in scores if score.role == "further"]
    yield _further_scores([each for each in further if not _is_rung(each, beside.study)])
    if beside.costs:
        yield _costs(beside.costs)
    if beside.conversions:
        yield conversion_section("conversions", "Converting a trained model", beside.conversions)
    if beside.sums:
        yield conversion_section("sums", "Converting with sums of copies", beside.sums)
    if not is_scored.all():
        yield from _methods(table[~is_scored])
    if history is not None:
        lines = [what_changed(history), _HISTORY]
        yield Section("history", "Speed over time", lines, charts.history_figures(history))
    # A score's problem has no tolerance to miss. It is listed only if it gave no finite error.
    reasons = problems(table[~is_scored | ~(table["error"] < math.inf)])
    if len(reasons):
        title = "Missed, failed and unsupported cases"
        yield Section("problems", title, [], grids=[Grid(columns_of(reasons))])
    if not is_scored.all():
        yield _all_rows(table[~is_scored])


def _scores(scores: list[Score], rows: pd.DataFrame, beside: Beside) -> Iterator[Section]:
    """The overview, and a section for each score in it."""
    winners = {setting: row["activation"] for setting, row in confirmed(beside.study).items()}
    lines = overview_lines(scores, beside.costs)
    if winners:
        lines.insert(0, _NOT_CONFIRMED)
    grid = overview_grid(scores, rows, beside.costs, list(winners.values()))
    curves = charts.curve_figure(grid.columns[0].values, grid.columns[1].values)
    figures = [curves] if curves.series else []
    yield Section("overview", "Activations by setting", lines, figures, [grid])
    for number, score in enumerate(scores):
        luck = _NOT_CONFIRMED if score.board.attrs["setting"] in winners else ""
        yield _score(f"scores-{number}", score, luck)


def _score(name: str, score: Score, luck: str) -> Section:
    board, scale = score.board, scale_of(score.board)
    what = f"{measured(board)} {scale.meaning}"
    if "ladder" in board.attrs:
        about = [f"On the highest rung: {what}", luck, scale.caveat]
        title = f"The ladder in the setting {score.heading}"
        return ladder_section(name, title, about, score.table, board.attrs["baseline"])
    lines = [what, tally(board), luck, f"{_DELTA} {scale.caveat}".strip()]
    if "origins_low" in board:
        lines.append(_ORIGINS)
    figure, grid = charts.score_figure(board), Grid(board_columns(board))
    return Section(name, f"Scores in the setting {score.heading}", lines, [figure], [grid])


def _ladders(beside: Beside) -> Iterator[Section]:
    """Those of the study, and then those of a file of runs."""
    found = []
    for each in beside.study.ladders if beside.study else []:
        about = f"From {each.file}. The study's section above says what qualifies its verdict."
        found.append((each, f"The study's ladder in the setting {each.setting}", about))
    for each in beside.ladders:
        title = (
            f"The ladder in the setting {each.setting}"
            if each.setting
            else "A ladder: does a lead last?"
        )
        found.append((each, title, _of_runs(each)))
    for number, (each, title, about) in enumerate(found):
        yield ladder_section(f"ladder-{number}", title, [about], each.table, each.baseline)


def _of_runs(ladder: Ladder) -> str:
    data = f"Data: {ladder.data.rstrip('.')}." if ladder.data else "It does not name its data."
    seeds, scale = ladder.table.attrs["problems"], scale_of(ladder.table)
    return f"From {ladder.file}, with {seeds} seeds on the highest rung. {data} {scale.meaning}"


def _is_rung(score: Score, study: Study | None) -> bool:
    """Whether it is part of a study's ladder. A study confirms on the second of its two seeds."""
    setting, seed = score.board.attrs["setting"], score.board.attrs["problem_seed"]
    if study is None or all(each.setting != setting for each in study.ladders):
        return False
    seeds = study.rows.loc[study.rows["setting"] == setting, "problem_seed"]
    return bool(len(seeds) and seed == seeds.max())


def _further_scores(scores: list[Score]) -> Section:
    lines = [
        "These scores met problems of other seeds. The stages of a study are such scores: quote "
        "the study's own verdicts for those, as they allow for its choices and its controls."
    ]
    grids = [
        Grid(board_columns(board), heading, measured(board), unit=board.attrs["setting"])
        for heading, board, _ in scores
    ]
    if any("origins_low" in each.board for each in scores):
        lines.append(_ORIGINS)
    return Section("further", "Scores on other problems", lines, grids=grids)


def _study(study: Study) -> Section:
    """The download of the verdicts has every column of the study, in full."""
    lines = [
        "A study picks the best of its candidates, and then measures it on fresh problems, so "
        f"that the choice cannot flatter it. This one is from {study.file}.",
        " ".join([LEADS, *notes_on(study.table)]),
    ]
    titles = {title: title.replace("\n", " ") for title in study.verdicts.columns}
    titles["winner"] = "activation"
    cells = study.verdicts.rename(columns=titles)
    whole = cells.join(study.table.drop(columns=cells.columns, errors="ignore"))
    grids = [Grid(columns_of(whole, list(cells.columns)), "verdicts")]
    if len(study.details):
        grids.append(Grid(columns_of(study.details.rename(columns=titles)), "further figures"))
    return Section("study", "The study: winners on fresh problems", lines, grids=grids)


def _costs(costs: Costs) -> Section:
    table = costs.table
    machines = ", ".join(map(str, table["cpu"].dropna().unique())) if "cpu" in table else ""
    lines = [
        "What one element of the activation costs in training: the nanoseconds of its forward and "
        "backward pass, and the bytes that are saved between them. A ratio is over "
        f"{costs.baseline}'s, and time_ratio is that of both passes. The matrix products around an "
        "activation usually cost far more, so a ratio of 2 does not double a network's time.",
        f"From {costs.file}, timed on {machines or 'an unnamed machine'}.",
    ]
    shown = ["activation", *COST_NUMBERS]
    if "reason" in table and table["reason"].notna().any():
        shown.append("reason")
    by_dtype = table.groupby("dtype", sort=False)
    grids = [Grid(columns_of(rows, shown), label=str(dtype)) for dtype, rows in by_dtype]
    return Section("costs", "Cost in training", lines, grids=grids)


def _methods(rows: pd.DataFrame) -> Iterator[Section]:
    figures = charts.threshold_figures(rows)
    yield Section("threshold", "The threshold: error against width", [_THRESHOLD], figures)
    for number, headline in enumerate(headlines(rows)):
        yield from _method(number, headline)
    sized = rows[~has_fixed_depth(rows) & (rows["depth"] > 1)]
    note = "A point is the network that was made for one tolerance. A hollow marker is a miss."
    yield Section("depth", "Error against depth", [note], charts.error_figures(sized, "depth"))
    note = "Gains compare only within one kind of emulation. A hollow marker is a miss."
    figures = charts.error_figures(sized, "emulation_gain")
    yield Section("gain", "Error against emulation gain", [note], figures)


def _method(number: int, headline: Headline) -> Iterator[Section]:
    rows, lines = headline.rows, [headline.summary, answer.counts(headline.rows)]
    if emulated := rows["emulation_kind"].notna().any():
        table = answer.constructed_answer(rows)
        lines += [_EMULATION, *answer.headlines(rows, table)]
    else:
        table = answer.ranked_answer(rows, headline.metric)
        lines += [
            f"Ranked by {headline.metric} in each task. Low and high are the 95% interval of the "
            f"mean rank, and = marks a shared place. {Comparison(rows, headline.metric).caveat}"
        ]
    title = f"Method {headline.method}"
    grid = Grid(columns_of(table, higher_is_better=["met", "met, %"]))
    yield Section(f"method-{number}", title, [*lines, headline.caveat], grids=[grid])
    if not is_sweep(rows) or emulated:
        metrics = dict.fromkeys([*headline.shown, *_HEAT])
        grids = [heat_grid(rows, metric) for metric in metrics if rows[metric].notna().any()]
        yield Section(f"tasks-{number}", f"{title}, task by task", [_CELLS], grids=grids)


def _all_rows(rows: pd.DataFrame) -> Section:
    note = (
        "The download holds every column of the rows that pass the filters. The problems of scores "
        "are left out: mw.load_results has them."
    )
    grid = Grid(columns_of(rows, [name for name in _SHOWN if rows[name].notna().any()]))
    return Section("rows", "All rows", [note], grids=[grid])
