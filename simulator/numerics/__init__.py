"""Devices, randomness, kernels, intervals and tensor files."""
