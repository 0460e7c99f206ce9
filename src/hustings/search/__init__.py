"""Choosing a model: stages of options, their trials and the ledger."""
