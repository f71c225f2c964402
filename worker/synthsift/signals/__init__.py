"""One file a signal. To add one, write its `prepare` and `score`, and list it in registry.py."""
