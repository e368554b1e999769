"""The usual complaints about an argument."""


def wrong_value(name: object, wanted: str, got: object) -> ValueError:
    return ValueError(f"expected {name} to {wanted}, but got {got}")


def wrong_type(name: object, wanted: str, got: object) -> TypeError:
    return TypeError(f"expected {name} to {wanted}, but got {got}")
