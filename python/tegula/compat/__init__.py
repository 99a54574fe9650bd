"""What other libraries need of Triton beyond its public API: private names, and files in its cache."""
