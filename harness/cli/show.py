"""`harness show`."""


def command() -> None:
    raise NotImplementedError


def print_summary(cube):
    print(
        cube[cube.attrs["primary_metric"]]
        .isel(horizon=-1, missing_dims="ignore")
        .median(["seed", "case"])
        .to_pandas()
    )
