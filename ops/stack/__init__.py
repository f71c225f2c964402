"""Real servers on loopback, for `make run`, the tests and the benchmarks. One file a server."""
