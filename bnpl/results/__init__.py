"""Runs: their draws, diagnostics, summaries and files."""
