"""What NM-TRAN has no way to say."""

from popmodel.model.diagnostics import Diagnostic, InputError, Span


class NotExportableError(InputError):
    """No other way of writing the model would help."""


def refusal(where: Span | str, construct: str, hint: str = "") -> NotExportableError:
    return NotExportableError(Diagnostic(where, f"{construct} cannot be written for NONMEM", hint))
