"""The asv suite: mlcore's time, peak memory and quality on every workload, commit by commit."""

from .workloads import WORKLOADS


class Workloads:
    params = [list(WORKLOADS)]
    param_names = ["workload"]
    timeout = 300
    rounds = 1
    repeat = (2, 5, 5.0)

    def setup(self, name: str) -> None:
        self.data = WORKLOADS[name].data()
        self.run = WORKLOADS[name].contenders["mlcore"](*self.data)

    def time_run(self, name: str) -> None:
        self.run()

    def peakmem_run(self, name: str) -> None:
        self.run()

    def track_quality(self, name: str) -> float:
        return float(WORKLOADS[name].quality(self.run(), *self.data))

    track_quality.unit = "quality"  # type: ignore[attr-defined]
