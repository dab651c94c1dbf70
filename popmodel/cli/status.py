"""Exit statuses."""

DONE = 0
NOT_CONVERGED = 1
REFUSED = 2
BUG = 70  # EX_SOFTWARE. Python's own status for an exception would read as NOT_CONVERGED.
INTERRUPTED = 130  # As a shell reports SIGINT.
