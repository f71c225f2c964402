"""Fits a bundle. The only package that imports torch."""
