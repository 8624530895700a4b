"""How a backend runs a matmul, a loop or a transpose. The equations are in `layers`.

XLA's CPU backend needs optimization barriers and loops that stop with the data. A GPU or TPU needs
free fusion and static trip counts. Each op chooses by `runtime.get_target()` as it is traced.
"""
