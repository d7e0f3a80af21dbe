"""Utilities with one peak: the paper's shapes and the family that holds them, fitted in TensorFlow Probability."""
