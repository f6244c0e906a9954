"""Early warning for schools and universities: learning events in, at-risk alerts out.

    with earlybell.open("earlybell-data") as campus:
        students = campus.students()

docs/reference/python.md describes `open` and `backtest`. Each is imported at its first use, so
that the command line does not wait for pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from earlybell.analysis.backtesting import BacktestResult, backtest
    from earlybell.analysis.campus import Campus, open
    from earlybell.errors import EarlybellError

__all__ = ["BacktestResult", "Campus", "EarlybellError", "backtest", "open"]
_HOMES = {
    "BacktestResult": "analysis.backtesting",
    "backtest": "analysis.backtesting",
    "Campus": "analysis.campus",
    "open": "analysis.campus",
    "EarlybellError": "errors",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # Or a type checker would take any misspelt name for a real one.

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'earlybell' has no attribute {name!r}")
        return getattr(import_module(f"earlybell.{_HOMES[name]}"), name)
