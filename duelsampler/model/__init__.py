"""The model and its fit.

Symbols for array shapes: S draws, N settings, M pairs, D ordered parameters, K categorical
parameters of up to C choices, F features, J judges, L latent variables. Draws come last, which lets
the compiler vectorise across them.

The model is written once, over `Ops`: NumPy runs it here, and TensorFlow runs it in `fit.py`.
"""
