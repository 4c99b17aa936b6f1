"""The amounts of data that methods ask for in `check`."""

from harness import Setting, Unsuitable


def need_context(setting: Setting, rows: int) -> None:
    if setting.context_length < rows:
        raise Unsuitable(
            f"it needs a context of {rows} rows or more, and this one has {setting.context_length}."
        )


def need_training(setting: Setting, rows: int) -> None:
    if setting.longest_training < rows:
        raise Unsuitable(
            f"it needs a training trajectory of {rows} rows, and the longest has "
            f"{setting.longest_training}."
        )
