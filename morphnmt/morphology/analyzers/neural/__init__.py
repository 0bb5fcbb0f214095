"""The trainable analyzer, on NumPy. `training/analyzer/` trains it.

Stored weights depend on these modules' features and arithmetic, which are part of the format.
"""
