"""The worker: the partitions that it owns, when it scores and saves, its clock and its metrics."""
