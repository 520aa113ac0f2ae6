from tests.zoo_bench import cpu, sim, zoo_root

__all__ = ["cpu", "sim", "zoo_root"]
