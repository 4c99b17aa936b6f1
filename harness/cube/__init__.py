"""The result format: build, write, open."""
