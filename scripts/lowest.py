"""Print a pin for each lower bound in pyproject.toml. `make lowest` runs the tests with these."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirements in [project["dependencies"], *project["optional-dependencies"].values()]:
    for requirement in requirements:
        if ">=" in requirement:
            print(requirement.replace(">=", "=="))
