"""Each result of the paper as a numerical experiment that can disagree with it."""
