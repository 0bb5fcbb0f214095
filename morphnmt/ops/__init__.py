"""Numerical kernels, and every platform-specific choice between their implementations.

An op's module holds its entry point, its fast implementations and a plain reference
implementation, unless JAX provides one. `tests/unit/ops/` checks their parity on a CPU.
Array names end in their axes, which `models/interface.py` lists.
"""
