"""Measuring a bundle on labelled files, and choosing thresholds from them."""
