"""Triton's private names that other libraries import. They are reached through the `triton` alias alone."""
