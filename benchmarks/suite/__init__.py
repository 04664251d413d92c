"""One table of workloads, read by the race against rivals and by asv."""
