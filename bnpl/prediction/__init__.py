"""Predictions from the draws of a run: of entries, of new rows and on grids."""
