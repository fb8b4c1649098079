"""Failures that the user can put right. The command shows their message and no traceback."""


class InputError(ValueError):
    """A setting, a file or a graph cannot be used. The message names the cause."""


class DivergedError(InputError):
    """Training produced numbers that are not finite."""


class DamagedError(InputError):
    """A file of a run's cannot be read."""


class RankLostError(InputError):
    """Another process of a distributed run has ended."""
