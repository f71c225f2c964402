"""`make chaos`: real traffic through real faults, and an account of every upload. See docs/faults.md."""
