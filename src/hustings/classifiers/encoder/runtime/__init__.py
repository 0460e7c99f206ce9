"""Prediction on a CPU without torch, from a graph that is exported from the torch network."""
