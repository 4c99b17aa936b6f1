"""Starting points that `harness new` fills in."""
