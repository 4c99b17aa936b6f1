"""The shipped studies, which `harness run NAME` finds by name."""
