"""Signals of earlier uploads, found by their bytes or by their looks."""

from synthsift.cache.lookup import Cache

__all__ = ["Cache"]
