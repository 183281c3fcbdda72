"""Runs in a guest. Covers the screen with a window that prints each key, button and motion as a line of JSON."""

import ctypes
import json
from ctypes import c_char_p, c_int, c_long, c_uint, c_ulong, c_void_p

KINDS = {2: "key_down", 3: "key_up", 4: "down", 5: "up", 6: "move"}
FOCUS_IN, MAPPING_NOTIFY = 9, 34
EVENT_MASK = 0b1001111 | 1 << 21
MODIFIERS = {"shift": 1, "ctrl": 4, "alt": 8, "super": 64}


class Event(ctypes.Structure):
    _fields_ = [
        ("type", c_int),
        ("header", c_ulong * 7),
        ("window_xy", c_int * 2),
        ("x", c_int),
        ("y", c_int),
        ("state", c_uint),
        ("detail", c_uint),
        ("rest", c_long * 24),
    ]


x11 = ctypes.CDLL("libX11.so.6")
x11.XOpenDisplay.restype = c_void_p
x11.XKeysymToString.restype = c_char_p
display = c_void_p(x11.XOpenDisplay(None))
window = x11.XCreateSimpleWindow(display, x11.XDefaultRootWindow(display), 0, 0, 100, 100, 0, 0, 0)
fullscreen = c_ulong(x11.XInternAtom(display, b"_NET_WM_STATE_FULLSCREEN", 0))
x11.XChangeProperty(
    display, window, x11.XInternAtom(display, b"_NET_WM_STATE", 0), 4, 32, 0, ctypes.byref(fullscreen), 1
)
x11.XSelectInput(display, window, EVENT_MASK)
x11.XMapWindow(display, window)

event = Event()
while True:
    x11.XNextEvent(display, ctypes.byref(event))
    kind = KINDS.get(event.type)
    if event.type == MAPPING_NOTIFY:
        x11.XRefreshKeyboardMapping(ctypes.byref(event))
    elif event.type == FOCUS_IN:
        print(json.dumps({"kind": "focus"}), flush=True)
    elif kind:
        what = event.detail
        if kind.startswith("key"):
            keysym = c_ulong()
            x11.XLookupString(ctypes.byref(event), None, 0, ctypes.byref(keysym), None)
            what = x11.XKeysymToString(keysym).decode()
        held = "+".join(name for name, bit in MODIFIERS.items() if event.state & bit)
        print(json.dumps({"kind": kind, "what": what, "at": [event.x, event.y], "held": held}), flush=True)
