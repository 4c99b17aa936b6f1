"""`harness report`."""


def command() -> None:
    raise NotImplementedError
