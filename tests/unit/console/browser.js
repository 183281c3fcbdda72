// As much of a browser as the console's modules need in order to load. What needs a document is tested in tests/e2e.
const stored = new Map();

globalThis.sessionStorage = {
  getItem: (name) => stored.get(name) ?? null,
  setItem: (name, value) => stored.set(name, String(value)),
  removeItem: (name) => stored.delete(name),
};
globalThis.location = new URL("http://localhost/console/");
