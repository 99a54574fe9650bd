"""`triton.backends.amd`."""
