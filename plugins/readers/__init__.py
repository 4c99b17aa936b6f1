"""Reading users' data: files, tables and arrays become evenly sampled trajectories."""
