"""Surrogate integers for the names that a course's arrays stand for."""


class Names(dict[str, int]):
    """Numbers each name the first time it is looked up."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def __missing__(self, name: str) -> int:
        self[name] = number = len(self.names)
        self.names.append(name)
        return number

    def extend(self, names: list[str]) -> None:
        self.update(zip(names, range(len(self.names), len(self.names) + len(names)), strict=True))
        self.names += names
