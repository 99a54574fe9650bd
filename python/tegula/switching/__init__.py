"""Ways to start a program so that `import triton` gives Tegula. Only the `tegula` command imports this."""
