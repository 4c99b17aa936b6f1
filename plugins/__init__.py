"""Built-in systems, methods and metrics. They use the public API and hooks alone."""
