"""Schemathesis makes valid and invalid requests from docs/openapi.json, and checks each answer against it.

Each operation gets its boundary cases, then DESKD_TEST_EXAMPLES random ones from DESKD_TEST_SEED. The host's caps bound
what they can start. They are sent with an operator's key that none of them names, and the test tidies up over the
socket, which no limit or switch can close to it.
"""

import copy
import dataclasses
import json
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Mapping

import hypothesis
import pytest
import requests
import schemathesis
from archives import GOLDEN, imported
from callers import FAST_RATES
from harness import BUILD, REPO, daemon_in_private_folder
from jsonschema import Draft202012Validator
from recorded import Recorded
from schemathesis.specs.openapi.checks import negative_data_rejection

hypothesis.configuration.set_hypothesis_home_dir(BUILD / "hypothesis")

CONFIG = {
    "seed": int(os.environ.get("DESKD_TEST_SEED", 1)),
    "request-timeout": 180,
    "suppress-health-check": ["all"],
    "generation": {
        "max-examples": int(os.environ.get("DESKD_TEST_EXAMPLES", 5)),
        "database": "none",
        "no-shrink": True,
        "with-security-parameters": False,
    },
    "phases": {"coverage": {"unexpected-methods": []}},
    "checks": {
        "enabled": False,
        "not_a_server_error": {"enabled": True},
        "status_code_conformance": {"enabled": True},
        "content_type_conformance": {"enabled": True},
        "response_headers_conformance": {"enabled": True},
        "response_schema_conformance": {"enabled": True},
        # A 403, 409 or 429 would mean that the invalid request got as far as the limits.
        "negative_data_rejection": {"enabled": True, "expected-statuses": [400, 401, 404, 413]},
    },
}
DOCUMENT = json.loads((REPO / "docs/openapi.json").read_text())
SCHEMA = schemathesis.openapi.from_path(REPO / "docs/openapi.json", config=schemathesis.Config.from_dict(CONFIG))
# A tunnel is an endless stream that is not HTTP. Events are endless too, so they are listed here but never followed.
LEFT_OUT = ["openTunnel", "openTerminal"]
ARCHIVES = ["exportState", "exportImage", "importArchive"]
# Each has hundreds of boundary cases, or slow ones. test_openapi.py checks an ordinary answer of each in every run.
SLOW = ["act", "actAsViewer", "createRun", "readTaskFile", "publishDesktop", "getAccessibility"]
SHORT_SECONDS = {"wait": 0.01, "settle": 0.01, "duration": 0.01, "timeout": 20}
PATHS = {"getFile": "/etc/hostname", "getFolder": "/etc/skel", "putFolder": "folder"}
ASSETS = {"getViewerAsset": "viewer.js", "getConsoleFile": "main.js", "getConsolePage": "desktops.js"}


@schemathesis.serializer("application/x-tar")
def empty_tar(context, value):
    return bytes(1024)


@schemathesis.serializer("application/zstd")
def small_archive(context, value):
    return GOLDEN["state"].read_bytes()


class Target:
    """A daemon, and real things to name in place of made-up ones. Each is made when it is needed."""

    def __init__(self, daemon, **host_settings):
        daemon.configure(f"{FAST_RATES}[api]\nlisten = 127.0.0.1:0\n", max_desktops=2, max_states=2, **host_settings)
        self.daemon = daemon
        self.start()
        self.secret = daemon.ok("POST", "/v1/keys", {"role": "operator"})["secret"]
        daemon.ok("POST", "/v1/workspaces", {"name": "spare"})
        # No desktop here is to have the internet. It is a ceiling, since the requests change the limits.
        daemon.ok("PATCH", "/v1/workspaces/default", {"ceilings": {"max_network": "listed"}, "reason": "a test"})
        self.session = requests.Session()
        self.session.trust_env = False
        self.kept = {}
        self.image = "default"

    def start(self):
        self.url = self.daemon.start().ok("POST", "/v1/console/links")["url"].split("/console")[0]
        assert self.url.startswith("http://127.0.0.1:")

    def keep(self, kind, make):
        record = kind in self.kept and self.daemon.call("GET", f"/v1/{kind}/{self.kept[kind]}").json()
        if not record or record.get("status") not in ("running", "saved"):
            self.close_the_rest()
            self.kept[kind] = make()
        return self.kept[kind]

    def desktop(self):
        return self.keep("desktops", lambda: self.daemon.create(record=True))

    def picture(self):
        recorded = Recorded(self.daemon, self.desktop())
        if recorded.recording()["status"] != "recording":
            self.daemon.close(recorded.desktop)
            recorded = Recorded(self.daemon, self.desktop())
        if not recorded.recording()["final_screenshot"]:
            recorded.screenshot(width=16)
        return recorded.recording()["final_screenshot"].rpartition("/")[2]

    def state(self):
        return self.keep("states", lambda: self.daemon.save(self.desktop()))

    def aside(self):
        """Copies of a state's files, which the database does not name. A restart finds a supply of them."""
        self.close_the_rest()
        if not self.daemon.ids("aside"):
            state = self.state()
            [folder] = self.daemon.folders_naming(state, "snapshots/*/*.json")
            self.daemon.stop()
            for _ in range(20):
                shutil.copytree(folder, folder.with_name(f"c-{uuid.uuid4().hex[:12]}"))
            self.start()
        return self.daemon.ids("aside")[0]

    def run(self, *tasks):
        return self.keep("runs", lambda: self.daemon.ok("POST", "/v1/runs", {"name": "real", "tasks": tasks})["id"])

    def grant(self):
        grants = f"/v1/desktops/{self.desktop()}/grants"
        self.daemon.ok("DELETE", grants)
        return self.daemon.ok("POST", grants, {"control": True})

    def console_token(self):
        return self.daemon.ok("POST", "/v1/console/links")["token"]

    def console_secret(self):
        """deskd allows only so many consoles, so the last one is signed out first."""
        if last := self.kept.pop("console", None):
            self.daemon.call("DELETE", "/v1/console/session", headers={"Authorization": f"Bearer {last}"})
        self.kept["console"] = self.daemon.ok("POST", "/v1/console/session", {"token": self.console_token()})["secret"]
        return self.kept["console"]

    def close_the_rest(self):
        for kind, status in (("runs", "running"), ("desktops", "live"), ("states", "live")):
            for id in set(self.daemon.ids(kind, status=status)) - {self.kept.get(kind)}:
                self.daemon.call("DELETE", f"/v1/{kind}/{id}")

    def path_name(self, operation, path, name):
        if name == "grant":
            return self.grant()["id"]
        if operation == "getPicture":
            picture = self.picture()  # first, since it may start another desktop
            if name == "name":
                return picture
        if operation in ASSETS:
            return ASSETS[operation]
        return {
            "desktops": self.desktop,
            "states": self.state,
            "aside": self.aside,
            "runs": lambda: self.run({"name": "task"}) if operation == "claim" else self.run(),
            "keys": lambda: self.daemon.ok("POST", "/v1/keys", {"role": "member"})["id"],
            "episodes": lambda: self.daemon.record(self.desktop())["episode"],
            "view": lambda: self.grant()["token"],
            "images": lambda: self.image,
            "workspaces": lambda: "spare",
            "prices": lambda: 1,
        }[path.split("/")[2]]()

    def field_values(self, operation):
        return {
            "workspace": lambda: "default",
            "image": lambda: "false" if operation in ARCHIVES else "default",
            "desktop": self.desktop,
            "state": self.state,
            "run": self.run,
            "resource": self.desktop,
            "token": self.console_token,
            "id": lambda: None,
            "sender": lambda: None,
            "tier": lambda: "public",
            "user": lambda: "user",
            "actions[0].path": lambda: [{"x": 1, "y": 1}, {"x": 2, "y": 2}],
            "actions[0].name": lambda: "screenshot",
            "text": lambda: "a",
            "network": lambda: {"allow": ["a.test"], "deny": ["b.test"]},
            "argv": lambda: ["true"],
            "files": lambda: ["file"],
            "path": lambda: PATHS.get(operation, "file"),
            "command": lambda: "echo 1",
            "reason": lambda: "a reason",
            "name": lambda: uuid.uuid4().hex,
            "Idempotency-Key": lambda: uuid.uuid4().hex,
            "Idempotency-Withdraw": lambda: None,
        }


@dataclasses.dataclass
class Field:
    part: str
    label: str  # As a refusal names it, such as tasks[0].name.
    value: object
    name: str
    owner: dict = dataclasses.field(compare=False, repr=False)


def fields_in(part, value, label):
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from fields_in(part, item, f"{label}[{index}]")
    elif isinstance(value, Mapping):
        for name, item in value.items():
            yield (field := Field(part, f"{label}.{name}".removeprefix("."), item, name, value))
            yield from fields_in(part, item, field.label)


class Request:
    """One of Schemathesis's cases, which can be edited in any way that leaves an invalid one invalid."""

    def __init__(self, case):
        self.case = case
        self.definition = case.operation.definition.raw
        self.operation = self.definition["operationId"]
        self.is_boundary = case.meta.phase.name == "coverage"
        self.invalid_parts = {place.value for place, part in case.meta.components.items() if part.mode.is_negative}
        self.invalid_parameter = case.meta.phase.data.parameter
        body = {}
        if isinstance(case.body, dict):
            # Cases share the objects that they have in common.
            body = case.body = copy.deepcopy(case.body)
        self.parts = {"path": case.path_parameters, "query": case.query, "header": case.headers, "body": body}

    def fields(self):
        return [field for part, value in self.parts.items() for field in fields_in(part, value, "")]

    def edit(self, field, value):
        """None removes the field. Returns whether it was done."""
        is_invalid = field.part in self.invalid_parts
        if is_invalid and field.part != "body" and (not self.is_boundary or field.name == self.invalid_parameter):
            return False
        if value is None:
            del field.owner[field.name]
        else:
            field.owner[field.name] = value
        if is_invalid and field.part == "body" and self.body_is_valid():
            field.owner[field.name] = field.value
            return False
        return True

    def body_is_valid(self):
        schema = self.definition["requestBody"]["content"]["application/json"]["schema"]
        return Draft202012Validator({**schema, "components": DOCUMENT["components"]}).is_valid(self.case.body)


class Trial:
    """Sends the cases of one operation."""

    def __init__(self, target):
        self.target = target
        self.statuses = set()

    def check(self, case):
        request = Request(case)
        # A quarter of the random cases keep their made-up names.
        if request.is_boundary or zlib.crc32(repr(request.fields()).encode()) % 4:
            self.use_real_names(request)
        for field in request.fields():
            if field.name in SHORT_SECONDS and field.value and field.part not in request.invalid_parts:
                request.edit(field, SHORT_SECONDS[field.name])
        if request.operation == "getEvents" and str(case.query.get("follow") or True).lower() in ("true", "['true']"):
            case.query["follow"] = "false"

        # A boundary case has every field, and some exclude others. Were it refused for that, it would show nothing, so
        # it is sent again without the field that the refusal names.
        while (label := self.send(request)) and request.is_boundary:
            named = [field for field in request.fields() if field.label == label and field.part != "path"]
            if not (named and request.edit(named[0], None)):
                break

    def use_real_names(self, request):
        real = self.target.field_values(request.operation)
        for field in request.fields():
            if re.search(r"\[[1-9]", field.label):
                continue  # Each edit validates the whole body, and a list may have thousands of items.
            if field.part == "path":
                request.edit(field, self.target.path_name(request.operation, request.case.path, field.name))
            elif make := real.get(field.label) or real.get(field.name):
                request.edit(field, make())

    def send(self, request):
        """Checks the answer, and returns the field that it refuses, if any."""
        target, secret = self.target, self.target.secret
        if request.operation == "closeConsoleSession":
            secret = target.console_secret()
        response = request.case.call(target.url, target.session, headers={"Authorization": f"Bearer {secret}"})
        self.statuses.add(response.status_code)
        if response.status_code in (414, 431):  # from libmicrohttpd, before any route
            assert len(response.request.url) > 30_000
            return None
        if response.status_code == 201 and request.operation == "createRun":
            target.close_the_rest()
        if response.status_code == 201 and request.operation in ("createKey", "openConsoleSession"):
            target.daemon.call("DELETE", f"/v1/keys/{response.json()['id']}")
        if response.status_code == 201 and request.operation == "publishDesktop":
            target.daemon.call("DELETE", f"/v1/images/{response.json()['name']}")
        # Schemathesis goes on calling a nested action invalid after an edit has left it valid.
        is_valid = request.operation in ("act", "actAsViewer") and not request.invalid_parts and request.body_is_valid()
        request.case.validate_response(response, excluded_checks=[negative_data_rejection] if is_valid else None)
        return response.status_code == 400 and response.json()["details"].get("field")

    def finish(self):
        assert min(self.statuses) < 400, f"no request succeeded, so no success was checked: {self.statuses}"


@pytest.fixture(scope="module")
def target():
    with daemon_in_private_folder() as daemon:
        yield Target(daemon)


@pytest.fixture
def trial(target):
    """Afterwards, undoes whatever could get the next operation's requests refused."""
    daemon, trial = target.daemon, Trial(target)
    limits = daemon.ok("GET", "/v1/limits")["limits"]
    yield trial
    daemon.ok("PATCH", "/v1/switches", {"admission": "all", "host_spend_cap_micros": None, "reason": "tidy"})
    daemon.set_limits(**limits)
    target.kept.pop("runs", None)
    target.close_the_rest()
    trial.finish()


@SCHEMA.exclude(operation_id=[*LEFT_OUT, *ARCHIVES, *SLOW, "deleteImage"]).parametrize()
def test_answers_are_as_described(case, trial):
    trial.check(case)


@pytest.mark.slow
@SCHEMA.include(operation_id=SLOW).parametrize()
def test_slow_answers_are_as_described(case, trial):
    trial.check(case)


@pytest.fixture
def trial_with_own_images(unstarted):
    trial = Trial(Target(unstarted, images_dir=unstarted.root / "own-images"))
    yield trial
    trial.finish()


@SCHEMA.include(operation_id="deleteImage").parametrize()
def test_deleting_an_image_is_as_described(case, trial_with_own_images):
    """On a daemon of its own, since the other tests share their images."""
    images = trial_with_own_images.target.daemon.root / "own-images"
    (images / ".builds/i-000000000000").mkdir(parents=True, exist_ok=True)
    if not (images / "default").is_symlink():
        (images / "default").symlink_to(".builds/i-000000000000")
    trial_with_own_images.check(case)


@pytest.fixture(scope="module")
def target_with_small_archives():
    """A real image would take seconds for each request."""
    with daemon_in_private_folder() as daemon:
        target = Target(daemon, images_dir=daemon.root / "own-images", accel="tcg")
        target.image = imported(daemon, GOLDEN["built"].read_bytes())["name"]
        target.kept["states"] = imported(daemon, GOLDEN["state"].read_bytes())["id"]
        yield target


@pytest.fixture
def trial_with_small_archives(target_with_small_archives):
    trial = Trial(target_with_small_archives)
    yield trial
    trial.finish()


@SCHEMA.include(operation_id=ARCHIVES).parametrize()
def test_archives_are_as_described(case, trial_with_small_archives):
    trial_with_small_archives.check(case)
