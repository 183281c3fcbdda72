"""The client's calls about limits, keys, cost and the host. Each answers the API's JSON as it is."""

import json
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing, suppress
from datetime import date
from typing import Any, Unpack

from . import api
from ._base import lease_terms, once
from ._modes import iteration, operation
from ._results import Json
from ._session import Backoff, Call, Session, given, route
from .errors import ConnectionLost, NotFound

# deskd sends a heartbeat every 10 s.
EVENT_SILENCE_SECONDS = 45.0

# A datetime without a zone is local time; a date is that of UTC.
When = str | date | None


def _usage_query(group_by: str | Sequence[str], start: When, end: When) -> Json:
    return {"group_by": group_by if isinstance(group_by, str) else list(group_by), "from": start, "to": end}


class Accounts:
    _session: Session

    @operation
    async def request(self, /, method: str, path: str, body: Json | None = None, **query: Any) -> Json:
        """Calls any route that answers JSON. What this starts is not owned."""
        return await self._session.json(Call(method.upper(), path, body, query))

    @operation
    async def health(self) -> api.Health:
        """The host's status and `capacity`."""
        return await self._session.get("/v1/health")

    @operation
    async def me(self) -> api.Caller:
        """The caller's role, workspace and key."""
        return await self._session.get("/v1/me")

    @operation
    async def images(self, **options: Unpack[api.ImageFilter]) -> list[api.Image]:
        """The images that desktops can start from: the host's and the workspace's own, one for each name."""
        return await self._session.all("/v1/images", **options)

    @operation
    async def get_image(self, name: str) -> api.Image:
        """The image that `name` means in the workspace."""
        return await self._session.get(route("images", name))

    @operation
    async def update_image(self, name: str, **changes: Unpack[api.UpdateImageRequest]) -> api.Image:
        """Sets `ready`: how many restored copies the workspace keeps waiting."""
        return await self._session.json(Call("PATCH", route("images", name), changes, repeatable=True))

    @operation
    async def delete_image(self, name: str, **options: Unpack[api.DeleteImageOptions]) -> None:
        """Deletes an image that nothing uses. The host's are for the operator."""
        await self._session.json(Call("DELETE", route("images", name), query=options))

    @operation
    async def limits(self) -> api.Standing:
        """The workspace's `limits`, `ceilings`, what is `used`, and the `stops` that refuse all its starts."""
        return await self._session.get("/v1/limits")

    @operation
    async def queue(self, **options: Unpack[api.QueueFilter]) -> list[api.QueuedStart]:
        """The starts that wait, oldest first, each with its `waiting_reason`."""
        return await self._session.all("/v1/queue", **options)

    @operation
    async def set_limits(self, /, **limits: Unpack[api.LimitChanges]) -> api.Standing:
        """Changes limits by name; None is no limit. For owners."""
        return await self._session.json(Call("PATCH", "/v1/limits", limits))

    @operation
    async def quote(
        self, *, tasks: Sequence[Mapping[str, Any]] | None = None, **options: Unpack[api.QuoteOptions]
    ) -> api.Quote:
        """Whether a create, a run or a fork (of `desktop=ID` or `state=ID`) would pass, its cost, and `choices`."""
        request = {"tasks": tasks and list(map(lease_terms, tasks)), **options}
        return await self._session.json(Call("POST", "/v1/quote", lease_terms(request), repeatable=True))

    @operation
    async def create_key(
        self,
        role: api.Role = "member",
        *,
        limits: Mapping[str, int | None] | None = None,
        **options: Unpack[api.KeyOptions],
    ) -> api.Key:
        """Makes a key, whose `secret` is shown only here. For owners."""
        body = given(role=role, limits=limits, **options)
        while True:
            key: api.Key = await self._session.json(once("/v1/keys", body))
            if "secret" in key:
                return key
            # This is the answer to a repeat. The first was lost, and with it the secret.
            with suppress(NotFound):
                reason = {"reason": "Its secret never arrived"}
                await self._session.json(Call("DELETE", route("keys", key["id"]), reason, repeatable=True))

    @operation
    async def list_keys(self) -> list[api.Key]:
        """The valid keys. For owners."""
        return await self._session.all("/v1/keys")

    @operation
    async def revoke_key(self, id: str, **options: Unpack[api.RevokeKeyRequest]) -> api.Key:
        """Revokes a key at once. For owners."""
        return await self._session.json(Call("DELETE", route("keys", id), given(**options)))

    @operation
    async def create_workspace(self, /, name: str, **terms: Unpack[api.WorkspaceOptions]) -> api.Workspace:
        """Makes a workspace. For the operator."""
        return await self._session.json(once("/v1/workspaces", {"name": name, **terms}))

    @operation
    async def workspaces(self) -> list[api.Workspace]:
        """Every workspace, with its terms and use. For the operator."""
        return await self._session.all("/v1/workspaces")

    @operation
    async def update_workspace(self, /, name: str, **terms: Unpack[api.UpdateWorkspaceRequest]) -> api.Workspace:
        """Changes a workspace's terms, or suspends it. For the operator."""
        return await self._session.json(Call("PATCH", route("workspaces", name), terms))

    @operation
    async def switches(self) -> api.Switches:
        """The host's admission and spend cap. For the operator."""
        return await self._session.get("/v1/switches")

    @operation
    async def set_switches(self, /, **switches: Unpack[api.SetSwitchesRequest]) -> api.Switches:
        """Changes the host's admission or spend cap. For the operator."""
        return await self._session.json(Call("PATCH", "/v1/switches", switches))

    @operation
    async def aside(self) -> list[api.Aside]:
        """The saved states that are set aside because the database does not name them. For the operator."""
        return await self._session.all("/v1/aside")

    @operation
    async def take_back(self, id: str, **options: Unpack[api.TakeBackAsideRequest]) -> api.State:
        """Makes one that is set aside a state of its workspace again, or of `into`. For the operator."""
        return await self._session.json(Call("POST", route("aside", id) + "/take-back", given(**options)))

    @operation
    async def delete_aside(self, id: str) -> api.Aside:
        """Deletes a state that is set aside. For the operator."""
        return await self._session.json(Call("DELETE", route("aside", id)))

    @iteration
    async def events(self, *, after: int | None = None, follow: bool = True) -> AsyncGenerator[api.Event, None]:
        """Yields events past the id `after`, or else from when the loop begins, and resumes a broken stream.

        Without `follow`, it yields those that are kept and ends.
        """
        if not follow:
            events: AsyncGenerator[api.Event, None] = self._session.items("/v1/events", after=after, follow=False)
            async with aclosing(events):
                async for event in events:
                    yield event
            return
        backoff = Backoff(self._session.settings.retry_for)
        while True:
            try:
                call = Call("GET", "/v1/events", query={"after": after}, silence=EVENT_SILENCE_SECONDS)
                async with aclosing(self._session.lines(call)) as lines:
                    async for line in lines:
                        backoff = Backoff(self._session.settings.retry_for)
                        if line.startswith(b"data: "):
                            event = json.loads(line.removeprefix(b"data: "))
                            after = event["id"]
                            yield event
                        elif line.startswith(b"id: ") and after is None:
                            after = int(line.removeprefix(b"id: "))
                raise ConnectionLost("deskd ended the stream of events")
            except ConnectionLost as error:
                await self._session.io.sleep(backoff.after(error))

    @iteration
    def audit(self, **options: Unpack[api.AuditFilter]) -> AsyncGenerator[api.AuditEntry, None]:
        """Yields who changed what, and why. For owners."""
        return self._session.items("/v1/audit", **options)

    @iteration
    def ledger(
        self, resource: str | None = None, *, start: When = None, end: When = None, **options: Unpack[api.LedgerFilter]
    ) -> AsyncGenerator[api.LedgerRow, None]:
        """Yields the rows of measured cost (not billed), one for each minute of each desktop and state."""
        return self._session.items("/v1/ledger", resource=resource, **{"from": start, "to": end}, **options)

    @operation
    async def usage(self, group_by: str | Sequence[str] = (), *, start: When = None, end: When = None) -> api.Usage:
        """Sums measured cost (not billed) by `day`, `run`, `resource`, `key`, `image`, `label:NAME` or `workspace`."""
        return await self._session.get("/v1/usage", **_usage_query(group_by, start, end))

    @operation
    async def usage_csv(self, group_by: str | Sequence[str] = (), *, start: When = None, end: When = None) -> str:
        """The same as `usage`, as the text of a CSV file."""
        query = {"format": "csv", **_usage_query(group_by, start, end)}
        return (await self._session.fetch(Call("GET", "/v1/usage", query=query))).decode()

    @operation
    async def prices(self, version: int | None = None) -> api.Prices:
        """The prices in force, or an earlier version."""
        return await self._session.get("/v1/prices" if version is None else route("prices", version))

    @operation
    async def price_versions(self) -> list[api.Prices]:
        """Every version of the prices, oldest first."""
        return await self._session.all("/v1/price-versions")

    @operation
    async def set_prices(self, /, **rates: Unpack[api.SetPricesRequest]) -> api.Prices:
        """Makes a new version of the prices. A rate left out keeps its value. For the operator."""
        return await self._session.json(Call("PATCH", "/v1/prices", given(**rates)))

    @operation
    async def adjust(
        self, amount_micros: int, *, effective_at: When = None, **options: Unpack[api.AdjustOptions]
    ) -> api.LedgerRow:
        """Adds a row to the ledger; a negative one is a refund. For the operator."""
        body = given(amount_micros=amount_micros, effective_at=effective_at, **options)
        return await self._session.json(once("/v1/ledger/adjustments", body))

    @operation
    async def metrics(self) -> api.Metrics:
        """The workspace's episodes, and the host's cost for each, since the daemon's start or `reset_metrics`."""
        return await self._session.get("/v1/metrics")

    @operation
    async def reset_metrics(self) -> api.Metrics:
        """Begins a new window for `metrics`."""
        return await self._session.json(Call("POST", "/v1/metrics/reset"))
