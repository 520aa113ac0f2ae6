from tests.zoo_bench import bench_on, cpu, sim, zoo_root

__all__ = ["bench_on", "cpu", "sim", "zoo_root"]
