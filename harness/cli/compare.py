"""`harness compare`."""


def command() -> None:
    raise NotImplementedError
