"""What can go wrong. Every error can be pickled, so a pool's worker can raise it to its parent."""

from . import api
from ._results import ExecResult


class DeskdError(Exception):
    """The base of this package's errors."""


class Unreachable(DeskdError, ConnectionError):
    """No connection could be made."""


class ConnectionLost(DeskdError, ConnectionError):
    """No whole answer came. The request took effect once, or not at all."""


class NeedsConfirmation(DeskdError):
    """The vendor wants a person to agree to this turn, of which nothing was done. `reasons` says why."""

    def __init__(self, reasons: list[str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons

    def __str__(self) -> str:
        return f"ask a person, then repeat with confirmed=True: {'; '.join(self.reasons)}"


class CommandFailed(DeskdError):
    """A command run with `check=True` did not exit with 0."""

    def __init__(self, result: ExecResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        ending = "timed out" if self.result.timed_out else f"exited with status {self.result.exit_code}"
        return f"the command {ending}: {self.result.stderr.strip()[-1000:] or 'nothing on stderr'}"


class CopyIncomplete(DeskdError):
    """A folder was copied but for the things in `left_out`, each `PATH: REASON`."""

    def __init__(self, left_out: list[str]) -> None:
        super().__init__(left_out)
        self.left_out = left_out

    def __str__(self) -> str:
        return f"not copied: {', '.join(map(repr, self.left_out[:10]))}{', ...' if self.left_out[10:] else ''}"


class ExportFailed(DeskdError):
    """There is no recording to export, or part of one went meanwhile. Nothing was written."""


class ApiError(DeskdError):
    """deskd refused. `status` is the HTTP status, and `retry_after` is in seconds."""

    def __init__(
        self, status: int, code: str, message: str, details: api.ErrorDetails, retry_after: float | None = None
    ) -> None:
        super().__init__(status, code, message, details, retry_after)
        self.status = status
        self.code = code
        self.message = message
        self.details = details
        self.retry_after = retry_after

    def __str__(self) -> str:
        return self.message


class InvalidRequest(ApiError):
    """Malformed, out of range or too large. `details["field"]` names a field at fault."""


class Unauthenticated(ApiError):
    """No key, or a wrong, expired or revoked one."""


class Forbidden(ApiError):
    """The key's role, or the desktop's user, may not."""


class WorkspaceSuspended(Forbidden):
    """The operator has suspended the workspace."""


class NotFound(ApiError):
    """There is no such thing in this workspace."""


class Conflict(ApiError):
    """The thing is in use or in the wrong status."""


class EnvGone(ApiError):
    """The desktop has closed, or the state is deleted. `details` is its last record."""

    @property
    def closed_reason(self) -> str:
        return str(self.details["closed_reason"])

    @property
    def close_cause(self) -> str:
        return str(self.details["close_cause"])


class LimitError(ApiError):
    """A limit stands in the way. `details` has `level`, `limit`, `max`, `used`, `requested` and maybe `resets_at`."""

    @property
    def choices(self) -> list[api.Choice]:
        """Smaller requests that would pass now, for `client.accept`."""
        return list(self.details.get("choices", []))


class Overloaded(LimitError):
    """The host is full or the caller too fast, and still was after the retries. Nothing was started."""


class QuotaExceeded(LimitError):
    """A count or quota of the key, the workspace or the host."""


class BudgetExceeded(LimitError):
    """A spend cap."""


class IllegalDuration(LimitError):
    """The `ttl` is over `max_ttl`."""


class DesktopFailed(ApiError):
    """The VM did not start, or its guest stopped answering."""


class Unavailable(ApiError):
    """deskd is stopping, or cannot use libvirt or its database now."""


_KINDS: dict[api.ErrorCode, tuple[int, type[ApiError]]] = {
    "invalid_request": (400, InvalidRequest),
    "unauthenticated": (401, Unauthenticated),
    "forbidden": (403, Forbidden),
    "workspace_suspended": (403, WorkspaceSuspended),
    "quota_exceeded": (403, QuotaExceeded),
    "budget_exceeded": (403, BudgetExceeded),
    "illegal_duration": (403, IllegalDuration),
    "not_found": (404, NotFound),
    "conflict": (409, Conflict),
    "gone": (410, EnvGone),
    "too_large": (413, InvalidRequest),
    "overloaded": (429, Overloaded),
    "rate_limited": (429, Overloaded),
    "desktop_failed": (502, DesktopFailed),
    "unavailable": (503, Unavailable),
}


def error_from(body: api.Error, status: int = 500, retry_after: float | None = None) -> ApiError:
    """The exception for an error's JSON. `status` serves for a code that is not known here."""
    status, kind = _KINDS.get(body["code"], (status, ApiError))
    return kind(status, body["code"], body["message"], body["details"], retry_after)
