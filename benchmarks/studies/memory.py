"""What a study measures beside time."""

from pathlib import Path


def peak_bytes() -> int:
    """Return the most memory that this process has held, on Linux."""
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
