"""Finds AI-generated and face-swapped images and video in a stream of uploads."""

import os

# Both libraries call home unless told otherwise before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
