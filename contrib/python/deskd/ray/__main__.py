"""Prints this node's slots, for `ray start --resources`."""

import json
import sys

from .. import DeskdError
from .nodes import resources

try:
    print(json.dumps(resources()))
except DeskdError as error:
    sys.exit(f"deskd.ray: {error}")
