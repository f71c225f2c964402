"""The Kafka worker. Start with worker.py for the loop, and tasks.py for what happens to one upload."""
