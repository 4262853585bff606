"""The score: the same runs for every activation, and the one statistics that judges their rows."""
