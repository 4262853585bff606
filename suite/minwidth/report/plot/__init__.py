"""The matplotlib figures behind `mw.plot`."""
