"""One section of the page, as plain data."""

from dataclasses import dataclass, field

from minwidth.report.page.charts import Figure
from minwidth.report.page.grids import Grid


@dataclass(frozen=True)
class Section:
    """Text, then a chart, then a table. Several figures or grids make a menu.

    `terms` says what some of the table's columns mean.
    """

    name: str
    title: str
    lines: list[str]
    figures: list[Figure] = field(default_factory=list)
    grids: list[Grid] = field(default_factory=list)
    terms: dict[str, str] = field(default_factory=dict)
