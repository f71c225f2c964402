"""From an upload event to upright sRGB frames, without trusting a byte of it."""
