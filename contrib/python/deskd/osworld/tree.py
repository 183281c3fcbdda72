"""deskd's accessibility tree as the XML that OSWorld's agents and evaluators read."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, register_namespace, tostring

from .. import api

NAMESPACES = {
    prefix: f"https://accessibility.ubuntu.example.org/ns/{name}"
    for prefix, name in {"st": "state", "attr": "attributes", "cp": "component", "val": "value"}.items()
}
NUMERIC_ROLES = {"slider", "scroll bar", "progress bar", "spin button", "level bar", "dial"}
NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffb\U00010000-\U0010ffff]")

for _prefix, _namespace in NAMESPACES.items():
    register_namespace(_prefix, _namespace)


def _name(text: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_.-]", "-", text.strip())
    return name if re.match("[A-Za-z_]", name) else f"unknown{name}"


def _element(node: api.AccessibilityNode) -> Element:
    role, name, box, value = node["role"], node["name"], node["bounds"], node["value"]
    if role == "application" and name == "Chromium":
        name = "Google Chrome"
    facts = {("st", state): "true" for state in node["states"]}
    facts |= {("attr", _name(key)): text for key, text in node.get("attributes", {}).items()}
    if box:
        facts["cp", "screencoord"] = f"({box['x']}, {box['y']})"
        facts["cp", "size"] = f"({box['width']}, {box['height']})"
    if value and role in NUMERIC_ROLES:
        facts["val", "value"] = value
    attributes = {f"{{{NAMESPACES[prefix]}}}{key}": NOT_XML.sub("", text) for (prefix, key), text in facts.items()}
    element = Element(_name(role), attributes, name=NOT_XML.sub("", name))
    if value and role not in NUMERIC_ROLES - {"spin button"}:
        element.text = NOT_XML.sub("", value)
    element.extend([_element(child) for child in node["children"]])
    return element


def as_xml(tree: api.AccessibilityNode) -> str:
    return tostring(_element(tree), encoding="unicode")


def nodes(tree: api.AccessibilityNode) -> Iterator[api.AccessibilityNode]:
    yield tree
    for child in tree["children"]:
        yield from nodes(child)
