"""A worker that commits what it has read, finished or not. The fault run must catch it."""

from synthsift.cli import main
from synthsift.stream import worker
from synthsift.stream.offsets import Progress

if __name__ == "__main__":
    Progress.committable = property(lambda progress: progress.next)
    worker.COMMIT_S = 0
    main()
