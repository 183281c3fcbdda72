"""Looking through an accessibility tree."""


def nodes(tree):
    yield tree
    for child in tree["children"]:
        yield from nodes(child)


def find(tree, role, name=None):
    return next((node for node in nodes(tree) if node["role"] == role and name in (None, node["name"])), None)


def middle(node):
    box = node["bounds"]
    return [box["x"] + box["width"] // 2, box["y"] + box["height"] // 2]
