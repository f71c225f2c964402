"""Signals of earlier uploads, found by their bytes or by their looks."""
