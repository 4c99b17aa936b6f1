"""The checks behind `harness check`."""


class Breach(AssertionError):
    """A plugin breaks its contract. The message says how, and how to mend it."""
