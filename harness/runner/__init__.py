"""From a resolved study to the scores of every case."""
